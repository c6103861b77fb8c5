#include "ops/select_boxes.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>

#include "base/error.h"
#include "graph/graph.h"
#include "graph/limits.h"

namespace tercel {
namespace {

/// The highest score's class, background and NaN aside; the first of equals; -1 if there is none.
Index best_class(const SelectionRule& rule, std::span<const float> scores) {
  Index best = -1;
  float highest = -std::numeric_limits<float>::infinity();
  for (Index c = 0; c < std::ssize(scores); ++c) {
    if (c == rule.background || !(scores[c] > highest)) continue;
    best = c;
    highest = scores[c];
  }
  return best;
}

}  // namespace

std::optional<TensorTypes> SelectBoxes::infer(const Operands& inputs) const {
  const Shape& boxes = inputs.shape(boxes_input);
  const Shape& scores = inputs.shape(scores_input);
  if (scores.size() != 3 || (boxes != Shape{scores[0], scores[1], 1, 4} &&
                             boxes != Shape{scores[0], scores[1], scores[2], 4})) {
    fail("needs boxes [B, N, 1 or C, 4] and scores [B, N, C], got {} and {}", to_string(boxes),
         to_string(scores));
  }
  if (inputs.has(objectness_input) &&
      inputs.shape(objectness_input) != Shape{scores[0], scores[1], 1}) {
    fail("needs an objectness [B, N, 1], got {}", to_string(inputs.shape(objectness_input)));
  }
  if (rule.max_boxes < 1) fail("must keep at least one box, not {}", rule.max_boxes);
  const Index batch = scores[0];
  Shape counts(count_rank, 1);
  counts[0] = batch;
  TensorTypes types{{DType::i32, counts},
                    {DType::f32, {batch, rule.max_boxes, 4}},
                    {DType::f32, {batch, rule.max_boxes}},
                    {rule.float_classes ? DType::f32 : DType::i32, {batch, rule.max_boxes}}};
  if (gives_origins) types.push_back({DType::i32, {batch, rule.max_boxes}});
  return types;
}

void SelectBoxes::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const auto boxes = inputs.value(boxes_input).to_vector<float>();
  const auto scores = inputs.value(scores_input).to_vector<float>();
  std::vector<float> objectness;
  if (inputs.has(objectness_input)) objectness = inputs.value(objectness_input).to_vector<float>();
  const Index count = inputs.shape(scores_input)[1];
  const Index classes = inputs.shape(scores_input)[2];
  const Index boxes_each = inputs.shape(boxes_input)[2];
  const auto activated = [&](float x) { return rule.logits ? 1 / (1 + std::exp(-x)) : x; };

  for (Index image = 0; image < inputs.shape(scores_input)[0]; ++image) {
    std::vector<Candidate> candidates;
    for (Index row = image * count; row < (image + 1) * count; ++row) {
      const float weight = objectness.empty() ? 1 : activated(objectness[row]);
      if (!objectness.empty() && !(weight >= rule.score_threshold)) continue;
      const auto line = std::span(scores).subspan(row * classes, classes);
      const Index best = best_class(rule, line);
      for (int c = 0; c < classes; ++c) {
        if (c == rule.background || (rule.best_class_only && c != best)) continue;
        const float score = weight * activated(line[c]);
        if (!(score >= rule.score_threshold)) continue;
        const float* box = &boxes[4 * (row * boxes_each + c % boxes_each)];
        candidates.push_back({corners_of(rule, box[0], box[1], box[2], box[3]), score, c,
                              static_cast<int>(row - image * count)});
      }
    }
    const Index first = image * rule.max_boxes;
    const SelectionRows rows{
        &outputs[counts_output].mutable_values<std::int32_t>()[image],
        &outputs[boxes_output].mutable_values<float>()[4 * first],
        &outputs[scores_output].mutable_values<float>()[first],
        reinterpret_cast<std::int32_t*>(outputs[classes_output].mutable_bytes().data()) + first,
        gives_origins ? &outputs[origins_output].mutable_values<std::int32_t>()[first] : nullptr};
    rows.fill(rule, suppress(rule, std::move(candidates)));
  }
}

bool SelectBoxes::suits_kernels(const Node& node) {
  const auto is_readable = [](const Value* input) {
    return input == nullptr || input->dtype() == DType::f32 || input->dtype() == DType::f16;
  };
  const auto* op = node.as<SelectBoxes>();
  return op != nullptr && std::ranges::all_of(node.inputs, is_readable) &&
         node.input(scores_input)->size() <= std::numeric_limits<std::int32_t>::max() &&
         std::ssize(node.outputs) - std::ranges::count(node.outputs, nullptr) ==
             (op->gives_origins ? 5 : 4);
}

std::vector<Candidate> suppress(const SelectionRule& rule, std::vector<Candidate> candidates) {
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::score);
  if (rule.max_candidates > 0 && std::ssize(candidates) > rule.max_candidates) {
    candidates.resize(rule.max_candidates);
  }
  FoldingBudget::spend(std::ssize(candidates),
                       std::min<Index>(std::ssize(candidates), rule.max_boxes));
  std::vector<Candidate> kept;
  std::map<int, int> visits_by_class;
  for (const Candidate& candidate : candidates) {
    if (std::ssize(kept) == rule.max_boxes) break;
    if (rule.max_per_class > 0 && ++visits_by_class[candidate.class_id] > rule.max_per_class) {
      continue;
    }
    const auto overlaps = [&](const Candidate& other) {
      return suppresses(rule, other.box, other.class_id, candidate.box, candidate.class_id);
    };
    if (rule.iou_threshold >= 1 || std::ranges::none_of(kept, overlaps)) kept.push_back(candidate);
  }
  return kept;
}

void SelectionRows::fill(const SelectionRule& rule, std::span<const Candidate> kept) const {
  *count = static_cast<std::int32_t>(kept.size());
  for (Index i = 0; i < rule.max_boxes; ++i) {
    const Candidate row = i < *count ? kept[i] : Candidate{{}, 0, rule.unused_class};
    const Corners box = finished(rule, row.box);
    std::memcpy(boxes + 4 * i, &box, sizeof(box));
    scores[i] = row.score;
    if (origins != nullptr) origins[i] = row.row;
    classes[i] = rule.float_classes ? std::bit_cast<std::int32_t>(static_cast<float>(row.class_id))
                                    : row.class_id;
  }
}

}  // namespace tercel
