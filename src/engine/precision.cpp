#include "engine/precision.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "passes/dynamic_layers.h"

namespace tercel {

namespace {

constexpr std::array<std::string_view, 5> precision_names = {"fp32", "fp16", "int8", "tf32",
                                                             "bf16"};

/// Other constants, such as a table of anchors or a stack of keys, are data, and say nothing of the
/// arithmetic that a model was made for.
bool is_weight_of(const Node& node, const Value& input) {
  if (!input.constant || !is_float(input.constant.dtype())) return false;
  if (node.is_one_of("MatMul")) return input.constant.rank() <= 2;
  return !node.source.domain.empty() ||
         node.is_one_of("Conv ConvTranspose DeformConv DequantizeLinear Einsum Gemm GRU LSTM RNN");
}

}  // namespace

Precision parse_precision(std::string_view name) {
  const auto* const found = std::ranges::find(precision_names, name);
  if (found == precision_names.end()) fail("'{}' is not fp32, tf32, bf16, fp16 or int8", name);
  return static_cast<Precision>(found - precision_names.begin());
}

std::string to_string(Precision precision) {
  return std::string(precision_names.at(static_cast<std::size_t>(precision)));
}

bool is_fp16_model(const Model& model) {
  Index balance = 0;
  for (const Node& node : model.graph.nodes()) {
    for (const Value* input : node.inputs) {
      if (input == nullptr || !is_weight_of(node, *input)) continue;
      balance += input->constant.size() * (input->constant.dtype() == DType::f16 ? 1 : -1);
    }
  }
  return balance > 0;
}

bool is_quantized(const Model& model) {
  const auto converts = [](const Node& node) {
    return node.source.op_type.ends_with("uantizeLinear");
  };
  return std::ranges::any_of(model.graph.nodes(), converts) || stores_integer_sums(model);
}

bool stores_integer_sums(const Model& model) {
  return std::ranges::any_of(model.graph.nodes(), [](const Node& node) {
    return (node.is_one_of("ConvInteger MatMulInteger") && !is_in_dynamic_layer(node)) ||
           node.source.op_type.starts_with("QLinear");
  });
}

}  // namespace tercel
