// The operators of OpenMMLab's exporter that are more than a standard one under another name. The
// others are renamed in passes/restate.

#include <cmath>

#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"
#include "ops/select_boxes.h"

namespace tercel::onnx {
namespace {

/// TensorRT's BatchedNMS with other outputs: rows of a box and its score, classes, and origins.
struct MmBatchedNms final : Composite {
  SelectBoxes op{SelectionRule()};
  Index classes;

  explicit MmBatchedNms(Attributes& a) : classes(a.count("num_classes")) {
    constexpr Index most_kept = 1 << 16;
    if (a.count("keep_topk") > most_kept) fail("'keep_topk' is past the limit of {}", most_kept);
    op.rule = {.score_threshold = std::nextafter(a.real("score_threshold"), HUGE_VALF),
               .iou_threshold = a.real("iou_threshold"),
               .max_boxes = static_cast<int>(a.count("keep_topk")),
               .max_per_class = static_cast<int>(a.count("topk")),
               .background = static_cast<int>(a.integer("background_label_id", -1)),
               .unused_class = -1,
               .clip = a.flag("clip_boxes", true)};
    op.gives_origins = a.outputs() > 2;
    a.ignore({"is_normalized", "return_index"});  // It measures overlap alike in either case.
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const Shape& boxes = in.ranked(0, 4, 4)->shape();
    const Values kept = b.add_node(std::make_shared<SelectBoxes>(op),
                                   {in[0], b.reshape(in[1], {boxes[0], boxes[1], classes})});
    Value* scores = b.split_axis(kept[SelectBoxes::scores_output], 1, {op.rule.max_boxes, 1});
    Value* rows = b.cast(b.concat({kept[SelectBoxes::boxes_output], scores}, 2), in[0]->dtype());
    Value* labels = kept[SelectBoxes::classes_output];
    if (!op.gives_origins) return {rows, labels};

    // Boxes that each class has to itself are counted class by class. An unused row has -1.
    const auto number = [&](Index value) {
      return b.filled(static_cast<double>(value), DType::i32);
    };
    Value* first =
        b.times(b.binary(BinaryKind::max, labels, number(0)), number(boxes[2] > 1 ? boxes[1] : 0));
    Value* origins = b.plus(kept[SelectBoxes::origins_output], first);
    return {rows, labels, b.plus(origins, b.binary(BinaryKind::min, labels, number(0)))};
  }
};

/// x[i, indices[i, j], ...] for each i and j, where i stands for all of the indices' other axes.
struct GatherTopk final : Composite {
  Values expand(Builder& b, const Inputs& in) const override {
    Shape shape = in.ranked(1, 1)->shape();
    const Index leading = in[1]->rank() - 1;
    shape.push_back(1);
    return {call(b, "GatherND", {in[0], b.reshape(b.cast(in[1], DType::i64), shape)},
                 {{"batch_dims", leading}})};
  }
};

/// Anchors around each cell of a grid, whose sides are the lengths of inputs 1 and 2.
struct GridPriors final : Composite {
  float row_step;
  float column_step;

  explicit GridPriors(Attributes& a)
      : row_step(a.real("stride_h")), column_step(a.real("stride_w")) {}

  bool reads_only_type(std::size_t input) const override { return input > 0; }

  Values expand(Builder& b, const Inputs& in) const override {
    const DType dtype = in.floating(0)->dtype();
    const auto shifts = [&](const Shape& cells, const std::vector<float>& steps) {
      return b.times(b.cast(counted(b, cells), dtype),
                     b.constant(Tensor::from({4}, steps).cast(dtype)));
    };
    Value* down = shifts({in[1]->size(), 1, 1, 1}, {0, row_step, 0, row_step});
    Value* across = shifts({in[2]->size(), 1, 1}, {column_step, 0, column_step, 0});
    return {b.merge_axes(b.plus(b.plus(down, across), in.ranked(0, 2, 2)), 0, 3)};
  }
};

/// RoiAlign on the one of several feature maps that suits each region's size.
struct MultiLevelRoiAlign final : Composite {
  decltype(NodeSource::attributes) align;
  std::vector<float> strides;
  float finest_size;
  float enlargement;

  explicit MultiLevelRoiAlign(Attributes& a)
      : align{{"output_height", a.count("output_height")},
              {"output_width", a.count("output_width")},
              {"sampling_ratio", a.integer("sampling_ratio", 0)},
              {"coordinate_transformation_mode",
               a.flag("aligned", true) ? "half_pixel" : "output_half_pixel"}},
        strides(a.reals("featmap_strides")),
        finest_size(a.real("finest_scale", 56)),
        enlargement(a.real("roi_scale_factor", -1)) {
    if (strides.empty()) fail("it needs 'featmap_strides'");
    if (!a.flag("pool_mode", true))
      fail(ErrorKind::unsupported, "pooling by maximum is not supported");
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* regions = b.cast(in.ranked(0, 2, 2), DType::f32);
    const Index count = regions->shape()[0];
    Value* images = b.reshape(b.cast(b.slice(regions, 1, 0, 1), DType::i64), {count});
    Value* low = b.slice(regions, 1, 1, 2);
    Value* high = b.slice(regions, 1, 3, 2);
    Value* sides = b.minus(high, low);
    Value* area = b.times(b.slice(sides, 1, 0, 1), b.slice(sides, 1, 1, 1));
    Value* size = b.unary(b.unary(area, {UnaryKind::clip, 0, HUGE_VALF}), {UnaryKind::sqrt});
    Value* relative = b.affine(size, 1 / finest_size, 1e-6F);
    if (enlargement > 0) {
      Value* growth = b.affine(sides, (enlargement - 1) / 2, (enlargement - 1) / 2);
      low = b.minus(low, growth);
      high = b.plus(high, growth);
    }
    Value* boxes = b.concat({low, high}, 1);

    // One for the regions that are at least as large as a level's, each twice those of the last.
    const auto reaches = [&](std::size_t level) {
      if (level == 0 || level == strides.size())
        return b.filled(level == 0 ? 1 : 0, DType::f32, {count, 1});
      Value* least = b.filled(std::ldexp(1.0, static_cast<int>(level)), DType::f32);
      return b.cast(call(b, "GreaterOrEqual", {relative, least}), DType::f32);
    };
    Value* pooled = nullptr;
    for (std::size_t level = 0; level < strides.size(); ++level) {
      Value* features = in[1 + level];
      Value* is_here = b.minus(reaches(level), reaches(level + 1));
      auto attributes = align;
      attributes["spatial_scale"] = 1 / strides[level];
      // The other regions shrink to nothing, so that they take few samples.
      Value* part =
          call_with(b, "RoiAlign", {features, b.times(boxes, is_here), images}, attributes);
      pooled = b.plus(b.times(part, b.spread(b.cast(is_here, features->dtype()), 0, 4)), pooled);
    }
    return {pooled};
  }
};

/// Deformable DETR's: each query sums a few sampled points of each level, for each head.
struct DeformableAttention final : Composite {
  enum Input : std::uint8_t { values, level_sizes, level_starts, places, weights };

  explicit DeformableAttention(Attributes& a) {
    a.ignore({"im2col_step"});
    takes_argument(level_sizes);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    // Heads join the batch, and [B, queries, heads, levels, points, ...] loses its levels.
    const auto by_head = [&](Value* x) { return b.merge_axes(b.move_axis(x, 2, 1), 0, 2); };
    const auto at_level = [&](Value* x, Index level) {
      return b.merge_axes(b.slice(x, 2, level, 1), 2, 4);
    };
    Value* maps = b.move_axis(by_head(in.ranked(values, 4, 4)), 2, 1);
    Value* grids = b.affine(by_head(in.ranked(places, 6, 6)), 2, -1);
    Value* shares = by_head(in.ranked(weights, 5, 5));
    const Shape sizes = in.integers(level_sizes);
    if (std::ssize(sizes) != 2 * grids->shape()[2] || sizes.empty())
      fail("it needs a size for each level");
    Value* sum = nullptr;
    for (Index level = 0, start = 0; 2 * level < std::ssize(sizes); ++level) {
      const Shape size{sizes[2 * level], sizes[2 * level + 1]};
      Value* map = b.split_axis(b.slice(maps, 2, start, element_count(size)), 2, size);
      Value* samples = call(b, "GridSample", {map, at_level(grids, level)});
      Value* share = b.split_axis(at_level(shares, level), 0, {shares->shape()[0], 1});
      sum = b.plus(b.along(b.times(samples, share), AxisFunction::sum, 3), sum);
      start += element_count(size);
    }
    const Shape& shape = in[values]->shape();
    return {b.move_axis(b.reshape(sum, {shape[0], shape[2] * shape[3], grids->shape()[1]}), 2, 1)};
  }
};

struct ScaledDotProductAttention final : Composite {
  Values expand(Builder& b, const Inputs& in) const override {
    const auto width = static_cast<float>(in.ranked(0, 3, 3)->shape()[2]);
    Value* scores =
        b.affine(b.matmul(in[0], b.move_axis(in.ranked(1, 3, 3), 2, 1)), 1 / std::sqrt(width));
    Value* weights = b.along(b.plus(scores, in.optional(3)), AxisFunction::softmax, 2);
    return {b.matmul(weights, in[2]), weights};
  }
};

}  // namespace

Definitions mmdeploy_operators() {
  return {
      {"mmdeploy.GatherTopk", bind<GatherTopk>, "as GatherND"},
      {"mmdeploy.GridPriorsTRT", bind<GridPriors>, folded},
      {"mmdeploy.MMCVMultiLevelRoiAlign", bind<MultiLevelRoiAlign>, "as RoiAlign"},
      {"mmdeploy.MMCVMultiScaleDeformableAttention", bind<DeformableAttention>, "as GridSample"},
      {"mmdeploy.ScaledDotProductAttentionTRT", bind<ScaledDotProductAttention>, always},
      {"mmdeploy.TRTBatchedNMS", bind<MmBatchedNms>, always},
  };
}

}  // namespace tercel::onnx
