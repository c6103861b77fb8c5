#pragma once

#include <optional>

#include "cuda/kernel.h"
#include "cuda/kernels/layer.h"
#include "runtime/quantized_problem.h"

namespace tercel::cuda {

/// Whether the first-layer kernel runs it.
bool is_first_layer(const QuantizedProblem& problem, const Target& target);

/// For a layer that reads `input`, and whose columns come in groups of `group_columns`.
LayerOutput describe_output(const Value& value, bool is_conv, Element input, int group_columns);

/// Weights that the host has packed, as FP16.
Constant request_halves(const Tensor& weights, Target& target);

/// The type in which a layer reads its input.
Element input_element(const QuantizedProblem& problem, const Target& target);

constexpr int bytes_of(Element input) {
  return input == Element::u8 ? 1 : input == Element::f16 ? 2 : 4;
}

/// The layer as the tensor cores' kernels move it: a half is a channel, two of bytes, or half of
/// one of floats.
ConvProblem in_halves(const ConvProblem& problem, Element input);

/// The order of its weights there. It does not depend on the batch or the image's size, so the
/// plans of an engine share one copy.
WeightLayout weight_layout(const ConvProblem& layer, Element input);

/// A layer, perhaps with a pool behind it, and its weights on the GPU. Its variants share it.
struct PackedLayer {
  PackedLayer(Chain chain, const QuantizedProblem& of, Target& target);

  /// What variants' names say of the arithmetic: "int8 ", or nothing for halves.
  const char* name_prefix() const;

  /// Whether warps that compute so many columns from this type can run it.
  bool suits(Element input, int warp_columns) const;

  /// With its stride in halves.
  Pixels input(const Launcher& launcher) const;

  /// `layer` with its addresses, for blocks of `tile_columns`.
  Layer bound(const Launcher& launcher, int tile_columns) const;

  /// Blocks side by side, in all bundles.
  int column_tiles(int tile_columns) const;

  const Node& node;
  const Node* pool = nullptr;
  const Value& output;
  Element element;      ///< Of the input.
  ConvProblem problem;  ///< See `in_halves`.
  Layer layer{};
  Constant weights;
  Constant bias;
  Constant scales;
  Constant edge_corrections;
};

using SharedLayer = std::shared_ptr<const PackedLayer>;

using Candidate = CandidateOf<Launch>;
using Candidates = std::vector<Candidate>;

// One for each kernel, in the file of that name.
Variants first_conv_variants(const Value* picture, Chain chain, const QuantizedProblem& problem,
                             Target& target);
Variants hopper_conv_variants(const SharedLayer& packed, const Gpu& gpu);
Variants mma_conv_variants(const SharedLayer& packed, const Gpu& gpu);
Variants depthwise_variants(const Node& node, const QuantizedProblem& problem, Target& target);
Variants inverted_residual_variants(Chain chain, Target& target);

/// How many of the chain's nodes that kernel should run: 2, 3 or none.
std::size_t inverted_residual_accepts(Chain chain, const Target& target);

/// Whether the halo kernel should pool 2 x 2 itself.
bool hopper_conv_pools(const QuantizedProblem& layer, const Target& target);

}  // namespace tercel::cuda
