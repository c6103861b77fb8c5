// Thresholding and suppression, an image to a task. Nearly every row fails the threshold, so rows
// are first sifted by their objectness, or else by a vectorised maximum over their scores.

#include "ops/select_boxes.h"

#include <cmath>
#include <cstring>

#include "cpu/kernels.h"

namespace tercel::cpu {
namespace {

/// A score that reached the threshold. Its place is row * classes + class.
struct Ranked {
  float score;
  std::uint32_t place;

  bool operator<(const Ranked& other) const {
    return score != other.score ? score < other.score : place > other.place;
  }
};

/// One image's part of an input.
class ImagePart {
 public:
  ImagePart(const Frame& frame, const View& view, Index image)
      : view_(view),
        start_(frame.at<std::byte>(view) + image * view.strides[0] * size_of(view.dtype)) {}

  const float* floats() const { return reinterpret_cast<const float*>(start_); }

  float at(Index row, Index column, Index extra_offset = 0) const {
    const Index offset = row * view_.strides[1] + column * view_.strides[2] + extra_offset;
    return view_.dtype == DType::f32 ? element<float>(offset) : element<Half>(offset);
  }

 private:
  template <class T>
  float element(Index offset) const {
    T value;
    std::memcpy(&value, start_ + offset * Index{sizeof(T)}, sizeof(T));
    return static_cast<float>(value);
  }

  const View& view_;
  const std::byte* start_;
};

class SelectBoxesKernel final : public CpuKernel {
 public:
  SelectBoxesKernel(const Target& target, const Node& node)
      : micro_(target.micro),
        node_(node),
        rule_(node.as<SelectBoxes>()->rule),
        boxes_(node.input(SelectBoxes::boxes_input)->view.value()),
        scores_(node.input(SelectBoxes::scores_input)->view.value()),
        objectness_(node.input(SelectBoxes::objectness_input)),
        rows_(scores_.shape[1]),
        classes_(scores_.shape[2]),
        highest_(scratch_plan.reserve(rows_)),
        ranked_(scratch_plan.reserve<Ranked>(rows_ * (rule_.best_class_only ? 1 : classes_))),
        visits_(scratch_plan.reserve<int>(classes_)),
        kept_(scratch_plan.reserve<Candidate>(rule_.max_boxes)) {}

  std::string name() const override { return "select boxes"; }

  void run(const Frame& frame) const override {
    const auto output = [&](std::size_t which) -> const View& {
      return *node_.outputs[which]->view;
    };
    const bool gives_origins = node_.as<SelectBoxes>()->gives_origins;
    frame.for_each(scores_.shape[0], [&](Index image, Scratch scratch) {
      const std::span<Ranked> ranked(ranked_.in(scratch), collect(frame, image, scratch));
      const Index first = image * rule_.max_boxes;
      const auto integers = [&](std::size_t which) {
        return frame.at<std::int32_t>(output(which));
      };
      const SelectionRows rows{
          integers(SelectBoxes::counts_output) + image,
          frame.at(output(SelectBoxes::boxes_output)) + 4 * first,
          frame.at(output(SelectBoxes::scores_output)) + first,
          integers(SelectBoxes::classes_output) + first,
          gives_origins ? integers(SelectBoxes::origins_output) + first : nullptr};
      rows.fill(rule_, keep_best({frame, boxes_, image}, ranked, scratch));
    });
  }

 private:
  float activated(float x) const { return rule_.logits ? 1 / (1 + std::exp(-x)) : x; }

  /// No raw value below this can reach the threshold.
  float sieve() const {
    const float threshold = rule_.score_threshold;
    if (!rule_.logits) return threshold;
    return threshold > 0 ? std::log(threshold) : -std::numeric_limits<float>::infinity();
  }

  /// Each row's highest score, or null where that is not worth having or cannot be vectorised.
  const float* find_highest(const ImagePart& scores, Scratch scratch) const {
    const bool side_by_side = scores_.strides[1] == 1;
    if (objectness_ != nullptr || scores_.dtype != DType::f32 ||
        (!side_by_side && (scores_.strides[2] != 1 || classes_ < micro_.lanes))) {
      return nullptr;
    }
    micro_.reduce({.input = {scores.floats(), scores_.strides[side_by_side ? 2 : 1]},
                   .output = {highest_.in(scratch), 1},
                   .count = rows_,
                   .length = classes_,
                   .side_by_side = side_by_side},
                  Reduction::max);
    return highest_.in(scratch);
  }

  Index best_class(const ImagePart& scores, Index row) const {
    Index best = -1;
    float highest = -std::numeric_limits<float>::infinity();
    for (Index c = 0; c < classes_; ++c) {
      const float score = scores.at(row, c);
      if (!(score > highest) || c == rule_.background) continue;
      best = c;
      highest = score;
    }
    return best;
  }

  /// Lists the candidates in scratch, and returns their number.
  std::size_t collect(const Frame& frame, Index image, Scratch scratch) const {
    const ImagePart scores(frame, scores_, image);
    const ImagePart objectness(frame, objectness_ != nullptr ? *objectness_->view : scores_, image);
    const float* highest = find_highest(scores, scratch);
    const float least = sieve();
    Ranked* next = ranked_.in(scratch);
    for (Index row = 0; row < rows_; ++row) {
      if (highest != nullptr && highest[row] < least) continue;
      float weight = 1;
      if (objectness_ != nullptr) {
        const float raw = objectness.at(row, 0);
        if (raw < least) continue;
        weight = activated(raw);
        if (!(weight >= rule_.score_threshold)) continue;
      }
      const Index first = rule_.best_class_only ? best_class(scores, row) : 0;
      const Index last = rule_.best_class_only ? first + 1 : classes_;
      for (Index c = std::max<Index>(first, 0); c < last; ++c) {
        const float score = weight * activated(scores.at(row, c));
        if (c == rule_.background || !(score >= rule_.score_threshold)) continue;
        *next++ = {score, static_cast<std::uint32_t>(row * classes_ + c)};
      }
    }
    return next - ranked_.in(scratch);
  }

  /// A heap orders only as many candidates as are visited.
  std::span<const Candidate> keep_best(const ImagePart& boxes, std::span<Ranked> ranked,
                                       Scratch scratch) const {
    int* const visits = visits_.in(scratch);
    std::fill_n(visits, classes_, 0);
    Candidate* const kept = kept_.in(scratch);
    Candidate* next = kept;
    std::make_heap(ranked.begin(), ranked.end());
    Index allowed = rule_.max_candidates > 0 ? rule_.max_candidates : std::ssize(ranked);
    for (; allowed > 0 && !ranked.empty() && next - kept < rule_.max_boxes; --allowed) {
      std::pop_heap(ranked.begin(), ranked.end());
      const Ranked best = ranked.back();
      ranked = ranked.first(ranked.size() - 1);
      const int c = static_cast<int>(best.place % classes_);
      if (rule_.max_per_class > 0 && ++visits[c] > rule_.max_per_class) continue;
      const int row = static_cast<int>(best.place / classes_);
      const auto number = [&](int i) {
        return boxes.at(row, c % boxes_.shape[2], i * boxes_.strides[3]);
      };
      const Corners box = corners_of(rule_, number(0), number(1), number(2), number(3));
      const auto overlaps = [&](const Candidate& other) {
        return suppresses(rule_, other.box, other.class_id, box, c);
      };
      if (rule_.iou_threshold >= 1 || std::none_of(kept, next, overlaps)) {
        *next++ = {box, best.score, c, row};
      }
    }
    return {kept, next};
  }

  const Microkernels& micro_;
  const Node& node_;
  SelectionRule rule_;
  View boxes_;
  View scores_;
  const Value* objectness_;
  Index rows_;
  Index classes_;
  Slot<float> highest_;
  Slot<Ranked> ranked_;
  Slot<int> visits_;
  Slot<Candidate> kept_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_select_boxes(const Target& target, const Node& node) {
  return std::make_unique<SelectBoxesKernel>(target, node);
}

}  // namespace tercel::cpu
