// Space-to-depth, YOLOv5's Focus, channel shuffles and splits all just move elements. To learn how,
// they are run on a tensor that holds each element's position.

#include <algorithm>

#include "dla/emitter.h"
#include "ops/reference.h"
#include "passes/folding.h"

namespace tercel::dla {
namespace {

/// The weights are dense, so past this they would cost more than a trip to the GPU.
constexpr Index most_weights = 1 << 22;

class Tracer {
 public:
  explicit Tracer(Chip chip) : chip_(chip) {}

  /// The one tensor that all the elements come from, if there is one.
  Value* source() const { return is_mixed_ ? nullptr : source_; }

  bool is_in_the_way(const Node* node) const {
    return node != nullptr && node->has_fixed_types() &&
           node->is_one_of(
               "Slice Split Reshape Transpose Gather Squeeze Unsqueeze SpaceToDepth "
               "DepthToSpace Reorg_TRT") &&
           std::all_of(node->inputs.begin() + 1, node->inputs.end(),
                       [](const Value* x) { return x == nullptr || x->constant; }) &&
           !broken_rules(*node, chip_).empty();
  }

  /// For each output, the positions in the source of its elements.
  std::vector<Tensor> trace(const Node& node, int depth = 0) {
    constexpr int longest_chain = 8;
    std::vector<Tensor> inputs;
    for (Value* input : node.inputs) {
      const bool is_data = inputs.empty() || node.is_one_of("Concat");
      if (!is_data) {
        inputs.push_back(input != nullptr ? input->constant : Tensor());
      } else if (depth < longest_chain && is_in_the_way(input->producer)) {
        const Values& siblings = input->producer->outputs;
        inputs.push_back(trace(*input->producer,
                               depth + 1)[std::ranges::find(siblings, input) - siblings.begin()]);
      } else {
        is_mixed_ = is_mixed_ || (source_ != nullptr && source_ != input);
        source_ = input;
        inputs.push_back(Tensor::from(input->shape(), first_indices(input->size())));
      }
    }
    return evaluate(*node.op, inputs);
  }

 private:
  Chip chip_;
  Value* source_ = nullptr;
  bool is_mixed_ = false;
};

/// Weights [coarse channels, fine channels, rows, columns] that tie each element of a coarse map to
/// one in the block of a fine map at the same place. `ties` lists the pairs by their positions.
/// Absent unless every block is tied in the same way.
Tensor block_weights(const Shape& coarse, const Shape& fine, const Shape& coarse_ties,
                     const Shape& fine_ties) {
  if (fine[2] % coarse[2] != 0 || fine[3] % coarse[3] != 0) return {};
  const Shape shape{coarse[1], fine[1], fine[2] / coarse[2], fine[3] / coarse[3]};
  if (element_count(shape) > most_weights || std::max(shape[2], shape[3]) > 8) return {};
  const auto coordinates = [](const Shape& s, Index at) {
    return std::array{at / (s[1] * s[2] * s[3]), at / (s[2] * s[3]) % s[1], at / s[3] % s[2],
                      at % s[3]};
  };
  std::vector<Index> uses(element_count(shape));
  for (std::size_t i = 0; i < coarse_ties.size(); ++i) {
    const auto [image, k, row, column] = coordinates(coarse, coarse_ties[i]);
    const auto [fine_image, c, y, x] = coordinates(fine, fine_ties[i]);
    if (image != fine_image || y / shape[2] != row || x / shape[3] != column) return {};
    ++uses[((k * shape[1] + c) * shape[2] + y % shape[2]) * shape[3] + x % shape[3]];
  }
  const Index blocks = coarse[0] * coarse[2] * coarse[3];
  if (!std::ranges::all_of(uses, [&](Index count) { return count == 0 || count == blocks; }))
    return {};
  return Tensor::from(shape, uses).cast(DType::boolean);
}

}  // namespace

bool rearrange_by_convolution(Graph& graph, Node& node, Chip chip) {
  Tracer tracer(chip);
  const auto is_picture = [](const Value* x) {
    return x != nullptr && x->type && x->rank() == 4 && x->size() > 0 && is_float(x->dtype());
  };
  const auto is_stuck = [&](const Value* x) { return tracer.is_in_the_way(x->producer); };
  if (!std::ranges::all_of(node.outputs, is_picture) ||
      !(node.is_one_of("Concat") ? std::ranges::all_of(node.inputs, is_stuck)
                                 : tracer.is_in_the_way(&node))) {
    return false;
  }
  const std::vector<Tensor> positions = tracer.trace(node);
  Value* source = tracer.source();
  if (!is_picture(source)) return false;

  std::vector<Tensor> weights;
  const auto grows = [&](const Value* output) { return output->shape()[2] > source->shape()[2]; };
  for (const Value* output : node.outputs) {
    const Shape from = integers(positions[weights.size()]);
    const Shape to = first_indices(output->size());
    if (output->shape()[0] != source->shape()[0]) return false;
    weights.push_back(grows(output) ? block_weights(source->shape(), output->shape(), from, to)
                                    : block_weights(output->shape(), source->shape(), to, from));
    if (!weights.back()) return false;
  }
  Emitter emit{graph, node};
  Values results;
  for (const Value* output : node.outputs) {
    const Tensor& ties = weights[results.size()];
    const Shape block{ties.shape()[2], ties.shape()[3]};
    results.push_back(emit.add(grows(output) ? "ConvTranspose" : "Conv",
                               {source, emit.constant(ties)},
                               {{"kernel_shape", block}, {"strides", block}}));
  }
  return replace_outputs(graph, node, results);
}

}  // namespace tercel::dla
