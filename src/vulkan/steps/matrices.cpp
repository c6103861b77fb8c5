#include <algorithm>

#include "ops/matmul.h"
#include "vulkan/steps/steps.h"
#include "vulkan/steps/tiling.h"

namespace tercel::vulkan {
namespace {

/// result = scale * first x second + addend, over stacks of matrices.
struct StackProduct {
  Operand result;
  Operand first;
  Operand second;
  float scale = 1;
  std::optional<Operand> addend;
  std::optional<Operand> by_column;  ///< With this, the two are the terms of Attention's grid.

  Product product() const {
    const Index rows = result.shape.end()[-2];
    const Index columns = result.shape.back();
    return {.matrices = element_count(result.shape) / rows / columns,
            .rows = rows,
            .columns = columns,
            .depth = first.shape.back(),
            .allows_halves = false};  // Products of two activations can be too large for them.
  }

  Dispatch dispatch(const Tiling& tiling, const Target& target) const {
    std::vector<std::pair<std::string, Operand>> operands{
        {"result", result}, {"first", first}, {"second", second}};
    if (addend) operands.emplace_back("addend", *addend);
    if (by_column) operands.emplace_back("by_column", *by_column);
    std::vector<Layout> layouts(operands.size());
    std::ranges::transform(operands, layouts.begin(),
                           [](const auto& named) -> Layout { return named.second; });
    const Stacks stacks(layouts);

    Dispatch dispatch("matmul");
    dispatch.set_walk(stacks.walk()).set("scale", scale);
    if (by_column) dispatch.set("grid_columns", by_column->shape.back());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const auto& [name, operand] = operands[i];
      const Matrices matrices = stacks.matrices(i);
      dispatch.set(name + "_row_stride", matrices.row_stride)
          .bind(name, operand,
                {.strides = matrices.strides,
                 .run_stride = matrices.column_stride,
                 .in_vectors = has_aligned_runs(operand)});
    }
    return tiled(std::move(dispatch), product(), tiling, target);
  }
};

Operand with_last_axes_swapped(Operand operand) {
  std::swap(operand.shape.back(), operand.shape.end()[-2]);
  std::swap(operand.strides.back(), operand.strides.end()[-2]);
  return operand;
}

}  // namespace

Variants matmul_variants(const Node& node, const Target& target) {
  const StackProduct whole{Operand::of(node.output()), Operand::of(node.input(0)),
                           Operand::of(node.input(1)), node.as<MatMul>()->scale};
  Variants variants;
  for (const VariantOf<Tiling>& tiling : tilings_for(whole.product(), target, target.most_variants))
    variants.push_back({"matmul " + tiling.name, {whole.dispatch(tiling.launch, target)}});
  return variants;
}

/// Scores, their softmax, and its product with the values, for as many queries at a time as keep
/// the scratch space small.
Variants attention_variants(const Node& node, const Target& target) {
  const Operand result = Operand::of(node.output());
  const Operand keys = with_last_axes_swapped(Operand::of(node.input(1)));
  const Index query_axis = result.rank() - 2;
  const Index queries = result.shape[query_axis];
  Shape all_scores = result.shape;
  all_scores.back() = keys.shape.back();
  constexpr Index most_scores = 8 << 20;
  const Index parts = std::min(ceil_div(element_count(all_scores), most_scores), queries);
  Shape some_scores = all_scores;
  some_scores[query_axis] = ceil_div(queries, parts);

  Scratch scratch;
  const Operand scores = scratch.take(DType::f32, some_scores);
  const Operand shares = scratch.take(target.dtype, some_scores);
  const auto products_from = [&](Index first) {
    const Index count = std::min(some_scores[query_axis], queries - first);
    const auto part = [&](const Operand& operand, Index start) {
      return operand.with(operand.sliced(query_axis, start, count));
    };
    StackProduct scoring{part(scores, 0), part(Operand::of(node.input(0)), first), keys,
                         node.as<Attention>()->scale};
    const auto mask_of = [&](std::size_t input, Index length) {
      Shape shape = all_scores;
      shape.back() = length;
      const Operand mask = Operand::of(node.input(input));
      return part(mask.with(mask.broadcast_to(shape)), first);
    };
    const Index grid_columns = node.input(4) != nullptr ? node.input(4)->shape().back() : 1;
    if (node.input(3) != nullptr) scoring.addend = mask_of(3, all_scores.back() / grid_columns);
    if (node.input(4) != nullptr) scoring.by_column = mask_of(4, grid_columns);
    return std::pair(
        scoring, StackProduct{part(result, first), part(shares, 0), Operand::of(node.input(2))});
  };

  const std::vector for_scores =
      tilings_for(products_from(0).first.product(), target, target.most_variants);
  const std::vector for_values =
      tilings_for(products_from(0).second.product(), target, target.most_variants);
  Variants variants;
  for (std::size_t i = 0; i < std::min(for_scores.size(), for_values.size()); ++i) {
    Dispatches dispatches;
    for (Index first = 0; first < queries; first += some_scores[query_axis]) {
      const auto [scoring, weighing] = products_from(first);
      dispatches.push_back(scoring.dispatch(for_scores[i].launch, target));
      dispatches.push_back(softmax_of_rows(scoring.result, weighing.first, target));
      dispatches.push_back(weighing.dispatch(for_values[i].launch, target));
    }
    variants.push_back({"attention " + for_scores[i].name, std::move(dispatches), scratch.bytes()});
  }
  return variants;
}

}  // namespace tercel::vulkan
