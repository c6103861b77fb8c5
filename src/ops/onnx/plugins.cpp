// The nodes that stand for TensorRT's plugins in detector exports.

#include <algorithm>
#include <cmath>

#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"
#include "ops/select_boxes.h"

namespace tercel::onnx {
namespace {

/// The plugins take at most this many boxes, and the outputs are allocated in full.
constexpr Index most_boxes = 1 << 16;

struct Plugin : Composite {
  explicit Plugin(Attributes& a) { a.ignore({"plugin_version", "plugin_namespace"}); }
};

int box_count(Attributes& a, std::string_view name, std::optional<Index> fallback = std::nullopt) {
  const Index count = a.count(name, fallback);
  if (count > most_boxes) fail("'{}' is past the limit of {}", name, most_boxes);
  return static_cast<int>(count);
}

Values select(Builder& b, const SelectBoxes& op, Value* boxes, Value* scores) {
  return b.add_node(std::make_shared<SelectBoxes>(op), {boxes, scores});
}

// The two halves of boxes whose last axis holds their four numbers.
Value* first_pair(Builder& b, Value* boxes) { return b.slice(boxes, -1, 0, 2); }
Value* second_pair(Builder& b, Value* boxes) { return b.slice(boxes, -1, 2, 2); }

/// Centres and sizes, from offsets to those of anchors.
Value* decode_centres(Builder& b, Value* offsets, Value* centres, Value* sizes) {
  return b.concat({b.plus(b.times(first_pair(b, offsets), sizes), centres),
                   b.times(b.unary(second_pair(b, offsets), {UnaryKind::exp}), sizes)},
                  -1);
}

struct EfficientNms final : Plugin {
  SelectionRule rule;

  explicit EfficientNms(Attributes& a) : Plugin(a) {
    rule.score_threshold = a.real("score_threshold", 0.5F);
    // The plugin suppresses at the threshold too.
    rule.iou_threshold = std::nextafter(a.real("iou_threshold", 0.5F), -HUGE_VALF);
    rule.max_boxes = box_count(a, "max_output_boxes", 100);
    rule.max_candidates = 5000;
    rule.background = static_cast<int>(a.integer("background_class", -1));
    rule.class_agnostic = a.flag("class_agnostic");
    rule.logits = a.flag("score_activation");
    rule.centred = a.flag("box_coding");
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const auto per_class = [&](Value* boxes) {
      return boxes->rank() == 4 ? boxes : b.split_axis(boxes, 2, {1, boxes->shape()[2]});
    };
    Value* boxes = per_class(in.ranked(0, 3, 4));
    Value* scores = in.ranked(1, 3, 4);
    if (in.has(2)) {
      Value* anchors = per_class(in.ranked(2, 3, 3));
      boxes = rule.centred
                  ? decode_centres(b, boxes, first_pair(b, anchors), second_pair(b, anchors))
                  : b.plus(boxes, anchors);
    }
    Values results = select(b, SelectBoxes(rule), boxes, b.merge_axes(scores, 2, scores->rank()));
    for (const int i : {1, 2}) results[i] = b.cast(results[i], scores->dtype());
    return results;
  }
};

/// What BatchedNMS and NMS, both of which come from Caffe's SSD, have in common.
struct CaffeNms : Plugin {
  SelectBoxes op{SelectionRule()};
  bool shares_boxes;
  Index classes;

  CaffeNms(Attributes& a, const char* score_threshold, const char* iou_threshold)
      : Plugin(a), shares_boxes(a.flag("shareLocation", true)), classes(a.count("numClasses")) {
    SelectionRule& rule = op.rule;
    // A score must be above the threshold.
    rule.score_threshold = std::nextafter(a.real(score_threshold), HUGE_VALF);
    rule.iou_threshold = a.real(iou_threshold);
    rule.max_per_class = box_count(a, "topK");
    rule.max_boxes = box_count(a, "keepTopK");
    rule.background = static_cast<int>(a.integer("backgroundLabelId", -1));
    rule.unused_class = -1;
    rule.float_classes = true;
    const bool counts_pixels = a.flag("caffeSemantics", true);
    rule.extent_bias = !a.flag("isNormalized", true) && counts_pixels ? 1 : 0;
    a.ignore({"scoreBits"});  // It lets the plugin sort less exactly.
  }

  /// [B, ...] -> [B, N, inner...].
  static Value* rows(Builder& b, Value* x, Shape inner) {
    const Index count = size_between(x->shape(), 1, x->rank()) / element_count(inner);
    inner.insert(inner.begin(), {x->shape()[0], count});
    return b.reshape(x, inner);
  }

  Value* box_rows(Builder& b, Value* x) const {
    return rows(b, x, {shares_boxes ? 1 : classes, 4});
  }
};

struct BatchedNms final : CaffeNms {
  explicit BatchedNms(Attributes& a) : CaffeNms(a, "scoreThreshold", "iouThreshold") {
    op.rule.clip = a.flag("clipBoxes", true);
    op.count_rank = a.is("BatchedNMS_TRT") ? 1 : 2;
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Values results =
        select(b, op, box_rows(b, in.ranked(0, 3)), rows(b, in.ranked(1, 3), {classes}));
    for (const int i : {1, 2, 3}) results[i] = b.cast(results[i], in[1]->dtype());
    return results;
  }
};

/// SSD's output layer.
struct DetectionOutput final : CaffeNms {
  enum Coding : std::uint8_t { corner, centre, corner_by_size, centre_rows_first };

  Shape order;
  Index coding;
  bool has_variances;
  bool shares_priors;

  explicit DetectionOutput(Attributes& a)
      : CaffeNms(a, "confidenceThreshold", "nmsThreshold"),
        order(a.has("inputOrder") ? a.integers("inputOrder") : Shape{0, 1, 2}),
        coding(a.integer("codeType", centre)),
        has_variances(!a.flag("varianceEncodedInTarget")),
        shares_priors(a.flag("isBatchAgnostic", true)) {
    if (!std::ranges::is_permutation(order, Shape{0, 1, 2}))
      fail("'inputOrder' must order 0, 1 and 2");
    if (coding < corner || coding > centre_rows_first)
      fail(ErrorKind::unsupported, "codeType {} is not supported", coding);
    op.rule.logits = a.flag("confSigmoid");
    op.rule.centred = coding == centre || coding == centre_rows_first;
    op.rule.clip = true;
    op.count_rank = 4;
  }

  Value* decode(Builder& b, Value* offsets, Value* priors) const {
    if (shares_priors) priors = b.slice(priors, 0, 0, 1);
    Value* corners = rows(b, b.slice(priors, 1, 0, 1), {1, 4});
    if (coding == centre_rows_first) {
      offsets = b.merge_axes(b.reverse(b.split_axis(offsets, 3, {2, 2}), 4), 3, 5);
    }
    if (has_variances) offsets = b.times(offsets, rows(b, b.slice(priors, 1, 1, 1), {1, 4}));
    Value* sizes = b.minus(second_pair(b, corners), first_pair(b, corners));
    if (coding == corner) return b.plus(offsets, corners);
    if (coding == corner_by_size)
      return b.plus(b.times(offsets, b.concat({sizes, sizes}, -1)), corners);
    return decode_centres(b, offsets, b.plus(first_pair(b, corners), b.affine(sizes, 0.5F)), sizes);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* boxes = decode(b, box_rows(b, in.ranked(order[0], 2)), in.ranked(order[2], 3));
    const Values kept = select(b, op, boxes, rows(b, in.ranked(order[1], 2), {classes}));
    const Index batch = boxes->shape()[0];
    const Shape column{batch, 1, op.rule.max_boxes, 1};
    Value* images = b.cast(counted(b, {batch, 1, 1, 1}), DType::f32);
    Value* table =
        b.concat({b.broadcast(images, column), b.reshape(kept[SelectBoxes::classes_output], column),
                  b.reshape(kept[SelectBoxes::scores_output], column),
                  b.split_axis(kept[SelectBoxes::boxes_output], 0, {batch, 1})},
                 3);
    return {b.cast(table, boxes->dtype()), kept[SelectBoxes::counts_output]};
  }
};

/// YOLOv2's last layer: the activations, without the decoding.
struct Region final : Plugin {
  Index anchors;
  Index coordinates;
  Index classes;

  explicit Region(Attributes& a)
      : Plugin(a),
        anchors(a.count("num")),
        coordinates(a.count("coords", 4)),
        classes(a.count("classes")) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = b.split_axis(in.ranked(0, 4, 4), 1, {anchors, coordinates + 1 + classes});
    const auto part = [&](Index first, Index count) { return b.slice(x, 2, first, count); };
    Value* y = b.concat({b.unary(part(0, 2), {UnaryKind::sigmoid}), part(2, coordinates - 2),
                         b.unary(part(coordinates, 1), {UnaryKind::sigmoid}),
                         b.along(part(coordinates + 1, classes), AxisFunction::softmax, 2)},
                        2);
    return {b.merge_axes(y, 1, 3)};
  }
};

/// Darknet's reorg, which gives SpaceToDepth's shape in another order.
struct Reorg final : Plugin {
  Index stride;

  explicit Reorg(Attributes& a) : Plugin(a), stride(a.count("stride")) {}

  Values expand(Builder& b, const Inputs& in) const override {
    const Shape& s = in.ranked(0, 4, 4)->shape();
    Value* x = b.reshape(in[0], {s[0], s[1] / (stride * stride), s[2], stride, s[3], stride});
    x = b.transpose(x, {0, 3, 5, 1, 2, 4});
    return {b.reshape(x, {s[0], s[1] * stride * stride, s[2] / stride, s[3] / stride})};
  }
};

}  // namespace

Definitions plugin_operators() {
  return {
      {"BatchedNMSDynamic_TRT", bind<BatchedNms>, always},
      {"BatchedNMS_TRT", bind<BatchedNms>, always},
      {"EfficientNMS_TRT", bind<EfficientNms>, always},
      {"NMS_TRT", bind<DetectionOutput>, always},
      {"Region_TRT", bind<Region>, always},
      {"Reorg_TRT", bind<Reorg>, always},
  };
}

}  // namespace tercel::onnx
