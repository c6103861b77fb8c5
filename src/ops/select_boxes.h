#pragma once

#include <vector>

#include "ops/primitive.h"
#include "ops/selection_rule.h"

namespace tercel {

/// Thresholding and non-maximum suppression, with results of a fixed size. Detector heads and
/// TensorRT's NMS plugins end in this.
///
/// Takes boxes [B, N, 1 or C, 4], class scores [B, N, C] and optionally an objectness [B, N, 1]
/// that multiplies them. Gives, best first, counts i32 [B, 1], corners f32 [B, M, 4], scores
/// f32 [B, M] and classes i32 [B, M], where M is `rule.max_boxes`. With `gives_origins`, a
/// fifth output, i32 [B, M], says which of the N each box is. Unused rows are zero.
struct SelectBoxes final : Primitive {
  enum Input : std::uint8_t { boxes_input, scores_input, objectness_input };
  enum Output : std::uint8_t {
    counts_output,
    boxes_output,
    scores_output,
    classes_output,
    origins_output
  };

  SelectionRule rule;
  Index count_rank = 2;  ///< Some plugins give their counts as [B] or [B, 1, 1, 1].
  bool gives_origins = false;

  explicit SelectBoxes(const SelectionRule& selection) : rule(selection) {}
  std::string describe() const override { return "SelectBoxes"; }
  bool has_kernels_for(const Node& node) const override { return suits_kernels(node); }
  Need input_need(const Node& /*node*/, std::size_t /*index*/) const override { return {}; }
  Need output_need(const Node& /*node*/) const override { return {Form::row_major, Floats::f32}; }
  BatchRule batch_rule(const Node& /*node*/) const override {
    return {BatchRule::Source::every_input};
  }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;

  /// Whether `node` is a SelectBoxes within what every kernel handles: inputs of f32 or f16, scores
  /// that 31 bits can number, and all its outputs.
  static bool suits_kernels(const Node& node);
};

/// A box with one of its classes.
struct Candidate {
  Corners box;
  float score;
  int class_id;
  int row = 0;  ///< Its place in the list that it was read from.
};

/// The candidates that `rule` keeps, best first. They come in order of box, then class.
std::vector<Candidate> suppress(const SelectionRule& rule, std::vector<Candidate> candidates);

/// One image's part of each of SelectBoxes' outputs.
struct SelectionRows {
  std::int32_t* count;
  float* boxes;
  float* scores;
  std::int32_t* classes;
  std::int32_t* origins;  ///< Null if there is no such output.

  void fill(const SelectionRule& rule, std::span<const Candidate> kept) const;
};

}  // namespace tercel
