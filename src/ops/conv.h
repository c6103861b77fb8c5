#pragma once

#include "ops/functions.h"
#include "ops/primitive.h"
#include "ops/window.h"

namespace tercel {

/// Positions of the inputs of Conv and Linear. The last two are optional; the residual has the
/// output's shape.
enum LayerInput : std::uint8_t { data_input, weights_input, bias_input, residual_input };

/// Kernels pack the weights and the bias, and read the other inputs as they write the output.
constexpr Need layer_need(std::size_t input, const Need& output) {
  return input == weights_input || input == bias_input ? Need{Form::packed} : output;
}

/// [N, C, spatial...] with weights [K, C / groups, kernel...] and a bias [K] -> [N, K, spatial...].
struct Conv final : Primitive {
  Window window;
  Index groups = 1;
  Epilogue epilogue;

  std::string describe() const override;
  Need input_need(const Node& node, std::size_t index) const override {
    return layer_need(index, output_need(node));
  }
  Need output_need(const Node& /*node*/) const override { return image_need; }
  BatchRule batch_rule(const Node& /*node*/) const override { return {}; }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

/// [..., C] with weights [K, C] and a bias [K] -> [..., K]. Gemm and MatMul with constant weights
/// are lowered to this, and back ends run it as a 1x1 convolution.
struct Linear final : Primitive {
  Epilogue epilogue;

  std::string describe() const override;
  Need input_need(const Node& node, std::size_t index) const override {
    return layer_need(index, output_need(node));
  }
  Need output_need(const Node& /*node*/) const override {
    return {Form::pixels, Floats::native, -1};
  }
  BatchRule batch_rule(const Node& /*node*/) const override { return {}; }
  std::optional<TensorTypes> infer(const Operands& inputs) const override;
  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override;
};

}  // namespace tercel
