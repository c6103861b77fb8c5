#include "passes/batch_norm.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ops/conv.h"
#include "ops/onnx/attributes.h"
#include "ops/reference.h"

namespace tercel {
namespace {

/// `weights` in equal parts, each multiplied by its factor, in the one copy that this takes.
Tensor scale_filters(const Tensor& weights, const Reals& factors) {
  Tensor scaled(weights.type());
  const Index length = weights.size() / std::ssize(factors);
  const std::byte* from = weights.bytes().data();
  float* to = scaled.mutable_values<float>().data();
  for (const double factor : factors) {
    std::memcpy(to, from, length * sizeof(float));
    for (Index i = 0; i < length; ++i) to[i] *= static_cast<float>(factor);
    from += length * sizeof(float);
    to += length;
  }
  return scaled;
}

/// A transposed layer's weights are [inputs, outputs in a group, ...]. This has a factor for each
/// pair of those.
Reals for_transposed_weights(const Reals& of_outputs, const Shape& weights, Index groups) {
  Reals factors;
  for (Index input = 0; input < weights[0]; ++input) {
    const auto first = of_outputs.begin() + input / (weights[0] / groups) * weights[1];
    factors.insert(factors.end(), first, first + weights[1]);
  }
  return factors;
}

}  // namespace

bool fold_batch_norm(Graph& graph, Node& node) {
  if (node.source.op_type != "BatchNormalization" || node.inputs.size() != 5 ||
      node.outputs.size() != 1 || node.input(0) == nullptr || node.input(0)->producer == nullptr ||
      node.input(0)->only_reader() == nullptr) {
    return false;
  }
  Node& conv = *node.input(0)->producer;
  const bool is_transposed = conv.is_one_of("ConvTranspose");
  if (!conv.as<Conv>() && !is_transposed) return false;
  const Value* weights = conv.input(weights_input);
  // Scaled FP16 weights might leave that type's range.
  if (weights == nullptr || !weights->constant || weights->dtype() != DType::f32 ||
      weights->rank() < 3 || weights->size() == 0) {
    return false;
  }
  const Shape& filters = weights->shape();
  const Index groups = is_transposed ? onnx::Attributes(conv.source, 1).integer("group", 1) : 1;
  if (groups < 1 || filters[0] % groups != 0) return false;
  const Shape channels{is_transposed ? filters[1] * groups : filters[0]};
  const auto is_list = [&](const Value* x) {
    return x != nullptr && x->constant && x->shape() == channels;
  };
  const Value* bias = conv.input(bias_input);
  onnx::Attributes attributes(node.source, 1);
  if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_list) ||
      (bias != nullptr && !is_list(bias)) || attributes.flag("training_mode")) {
    return false;
  }

  const double epsilon = attributes.real("epsilon", 1e-5F);
  Reals scale = reals(node.input(1)->constant);
  Reals shift = reals(node.input(2)->constant);
  const Reals mean = reals(node.input(3)->constant);
  const Reals variance = reals(node.input(4)->constant);
  const Reals old_bias = bias != nullptr ? reals(bias->constant) : Reals(channels[0]);
  for (Index i = 0; i < channels[0]; ++i) {
    scale[i] /= std::sqrt(variance[i] + epsilon);
    shift[i] += (old_bias[i] - mean[i]) * scale[i];
    if (!std::isfinite(scale[i])) return false;
  }
  if (is_transposed) scale = for_transposed_weights(scale, filters, groups);
  graph.set_input(conv, weights_input,
                  graph.add_constant(weights->name, scale_filters(weights->constant, scale)));
  graph.set_input(
      conv, bias_input,
      graph.add_constant(node.input(2)->name, Tensor::from(channels, shift).cast(DType::f32)));
  conv.output()->name = node.output()->name;
  graph.replace_uses(node.output(), conv.output());
  return true;
}

}  // namespace tercel
