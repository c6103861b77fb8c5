#include "engine/precision.h"

#include <algorithm>

#include "base/error.h"

namespace tercel {

Precision parse_precision(std::string_view name) {
  if (name == "fp32") return Precision::fp32;
  if (name == "fp16") return Precision::fp16;
  if (name != "int8") fail("'{}' is not fp32, fp16 or int8", name);
  return Precision::int8;
}

bool is_fp16_model(const Model& model) {
  Index balance = 0;
  for (const Node& node : model.graph.nodes()) {
    for (const Value* input : node.inputs) {
      if (input == nullptr || !input->constant || !is_float(input->constant.dtype())) continue;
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
    const std::string& kind = node.source.op_type;
    return kind == "ConvInteger" || kind == "MatMulInteger" || kind.starts_with("QLinear");
  });
}

}  // namespace tercel
