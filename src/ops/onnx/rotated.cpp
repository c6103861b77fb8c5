// mmdeploy's operators for turned boxes: a centre, a width, a height and an angle in radians.

#include <algorithm>
#include <array>
#include <cmath>

#include "base/polygon.h"
#include "graph/limits.h"
#include "ops/onnx/interpolation.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

constexpr Index turned_box_size = 5;

/// Where a point of a box's own axes lies.
Vertex turned_about(Vertex centre, double angle, double along, double across) {
  const double cos = std::cos(angle);
  const double sin = std::sin(angle);
  return {centre.x + along * cos - across * sin, centre.y + along * sin + across * cos};
}

struct TurnedCandidate {
  const double* box;
  double score;
  Index row;
  Index class_id;

  std::array<Vertex, 4> corners() const {
    const auto at = [&](double x, double y) {
      return turned_about({box[0], box[1]}, box[4], x * box[2], y * box[3]);
    };
    return {at(-0.5, -0.5), at(0.5, -0.5), at(0.5, 0.5), at(-0.5, 0.5)};
  }

  bool may_touch(const TurnedCandidate& other) const {
    const double reach = (box[2] + box[3] + other.box[2] + other.box[3]) / 2;
    return std::abs(box[0] - other.box[0]) < reach && std::abs(box[1] - other.box[1]) < reach;
  }
};

using TurnedCandidates = std::vector<TurnedCandidate>;

struct TurnedSuppression : Operator {
  float least_score;
  float most_overlap;

  explicit TurnedSuppression(Attributes& a)
      : least_score(a.real("score_threshold")), most_overlap(a.real("iou_threshold")) {}

  /// Those that remain of the `most` best of one class, best first.
  TurnedCandidates survivors(TurnedCandidates all, std::size_t most) const {
    std::erase_if(all, [&](const TurnedCandidate& it) { return !(it.score > least_score); });
    std::ranges::stable_sort(all, std::greater(), &TurnedCandidate::score);
    all.resize(std::min(all.size(), most));
    FoldingBudget::spend(std::ssize(all), std::ssize(all));
    TurnedCandidates kept;
    for (const TurnedCandidate& next : all) {
      const auto hides = [&](const TurnedCandidate& better) {
        return better.may_touch(next) &&
               convex_overlap(better.corners(), next.corners()) > most_overlap;
      };
      if (std::ranges::none_of(kept, hides)) kept.push_back(next);
    }
    return kept;
  }
};

/// As NonMaxSuppression: boxes [B, N, 5] and scores [B, C, N] give rows of image, class and box.
struct NmsRotated final : TurnedSuppression {
  using TurnedSuppression::TurnedSuppression;

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    expect_rank(inputs, 1, 3);
    expect_shape(inputs, 0, {inputs.shape(1)[0], inputs.shape(1)[2], turned_box_size});
    return std::nullopt;
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const Reals boxes = reals(inputs.value(0));
    const Reals scores = reals(inputs.value(1));
    const Index classes = inputs.shape(1)[1];
    const Index rows = inputs.shape(1)[2];
    std::vector<Index> table;
    for (Index line = 0; line * rows < std::ssize(scores); ++line) {
      const Index image = line / classes;
      TurnedCandidates all;
      for (Index row = 0; row < rows; ++row) {
        all.push_back({&boxes[(image * rows + row) * turned_box_size], scores[line * rows + row],
                       row, line % classes});
      }
      for (const TurnedCandidate& kept : survivors(all, all.size())) {
        table.insert(table.end(), {image, kept.class_id, kept.row});
      }
    }
    outputs = {Tensor::from({std::ssize(table) / 3, 3}, table)};
  }
};

/// Boxes [B, N, 1 or C, 5] and scores [B, N, C] give rows of a box and its score, and classes.
struct BatchedRotatedNms final : TurnedSuppression {
  Index classes;
  Index background;
  Index most_per_class;
  Index most;

  explicit BatchedRotatedNms(Attributes& a)
      : TurnedSuppression(a),
        classes(a.count("num_classes")),
        background(a.integer("background_label_id", -1)),
        most_per_class(a.count("topk")),
        most(a.count("keep_topk")) {
    if (a.flag("clip_boxes")) fail(ErrorKind::unsupported, "'clip_boxes' is not supported");
    a.ignore({"is_normalized"});
  }

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    expect_rank(inputs, 0, 4);
    const Shape& shape = inputs.shape(0);
    expect_shape(inputs, 0, {shape[0], shape[1], shape[2] == 1 ? 1 : classes, turned_box_size});
    if (inputs.type(1).size() != element_count(Shape{shape[0], shape[1], classes})) {
      fail("it needs a score for each box and class");
    }
    return TensorTypes{{inputs.dtype(0), {shape[0], most, turned_box_size + 1}},
                       {DType::i32, {shape[0], most}}};
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const Shape& shape = inputs.shape(0);
    const Reals boxes = reals(inputs.value(0));
    const Reals scores = reals(inputs.value(1));
    Reals table(outputs[0].size());
    std::vector<Index> labels(outputs[1].size(), -1);
    for (Index image = 0; image < shape[0]; ++image) {
      TurnedCandidates kept;
      for (Index class_id = 0; class_id < classes && shape[1] > 0; ++class_id) {
        if (class_id == background) continue;
        TurnedCandidates all;
        for (Index row = image * shape[1]; row < (image + 1) * shape[1]; ++row) {
          const Index box = row * shape[2] + class_id % shape[2];
          all.push_back(
              {&boxes[box * turned_box_size], scores[row * classes + class_id], row, class_id});
        }
        std::ranges::copy(survivors(all, most_per_class), std::back_inserter(kept));
      }
      std::ranges::stable_sort(kept, std::greater(), &TurnedCandidate::score);
      for (Index i = 0; i < std::min(most, std::ssize(kept)); ++i) {
        double* row = &table[(image * most + i) * (turned_box_size + 1)];
        *std::copy_n(kept[i].box, turned_box_size, row) = kept[i].score;
        labels[image * most + i] = kept[i].class_id;
      }
    }
    store(table, outputs[0]);
    store(labels, outputs[1]);
  }
};

/// Regions are rows of an image's number and a turned box.
struct RoiAlignRotated final : Operator {
  static constexpr Index most_samples = 1024;  ///< Along each axis of a bin.

  Shape bins;
  Index sampling_ratio;
  double scale;
  bool is_aligned;
  bool is_clockwise;

  explicit RoiAlignRotated(Attributes& a)
      : bins{a.count("output_height"), a.count("output_width")},
        sampling_ratio(a.integer("sampling_ratio", 0)),
        scale(a.real("spatial_scale", 1)),
        is_aligned(a.flag("aligned", true)),
        is_clockwise(a.flag("clockwise")) {}

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    expect_rank(inputs, 0, 4);
    expect_rank(inputs, 1, 2);
    const Index regions = inputs.shape(1)[0];
    expect_shape(inputs, 1, {regions, 1 + turned_box_size});
    return TensorTypes{{inputs.dtype(0), {regions, inputs.shape(0)[1], bins[0], bins[1]}}};
  }

  /// Where a bin's samples lie along one of its box's axes, from the centre.
  Reals offsets(double side, Index bin, Index bin_count) const {
    side = is_aligned ? side * scale : std::max(side * scale, 1.0);
    const double step = side / static_cast<double>(bin_count);
    const Index count =
        sampling_ratio > 0 ? sampling_ratio : whole(std::ceil(static_cast<float>(step)));
    if (count > most_samples)
      fail("a region needs more than the limit of {} samples a bin", most_samples);
    Reals all;
    for (Index i = 0; i < count; ++i) all.push_back((bin + (i + 0.5) / count) * step - side / 2);
    return all;
  }

  std::vector<Stencil> samples(const double* box, Index bin, const Shape& shape) const {
    const double shift = is_aligned ? 0.5 : 0;
    const Vertex centre{box[0] * scale - shift, box[1] * scale - shift};
    const auto taps = [](double at, Index length) {
      const bool is_near = at >= -1 && at <= length;
      return is_near ? linear_taps(std::max(std::min(at, length - 1.0), 0.0)) : Taps();
    };
    std::vector<Stencil> all;
    for (const double across : offsets(box[3], bin / bins[1], bins[0])) {
      for (const double along : offsets(box[2], bin % bins[1], bins[1])) {
        const Vertex at = turned_about(centre, is_clockwise ? box[4] : -box[4], along, across);
        all.emplace_back().extend(shape[2], taps(at.y, shape[2]));
        all.back().extend(shape[3], taps(at.x, shape[3]));
      }
    }
    return all;
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const Shape& shape = inputs.shape(0);
    const Lines out(outputs[0].shape(), 1);
    const Reals x = reals(inputs.value(0));
    const Reals regions = reals(inputs.value(1));
    Reals y(outputs[0].size());
    for (Index cell = 0; cell < out.count(); ++cell) {
      const double* region = &regions[(1 + turned_box_size) * (cell / out.inner)];
      const Index image = whole(region[0]);
      if (image < 0 || image >= shape[0])
        fail("a region is of image {}, in a batch of {}", image, shape[0]);
      const std::vector<Stencil> stencils = samples(region + 1, cell % out.inner, shape);
      FoldingBudget::spend(out.length, std::ssize(stencils));
      for (Index c = 0; c < out.length; ++c) {
        const double* plane = x.data() + (image * shape[1] + c) * shape[2] * shape[3];
        for (const Stencil& stencil : stencils)
          y[out.at(cell, c)] += stencil.apply(plane) / stencils.size();
      }
    }
    store(y, outputs[0]);
  }
};

}  // namespace

Definitions rotated_operators() {
  return {
      {"mmdeploy.MMCVRoIAlignRotated", bind<RoiAlignRotated>},
      {"mmdeploy.NMSRotated", bind<NmsRotated>},
      {"mmdeploy.TRTBatchedRotatedNMS", bind<BatchedRotatedNms>},
  };
}

}  // namespace tercel::onnx
