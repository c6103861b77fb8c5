// What quantisers write in place of standard operators between QuantizeLinear and DequantizeLinear.

#include <algorithm>
#include <array>

#include "base/narrow_type.h"
#include "passes/restate/restatement.h"

namespace tercel {
namespace {

/// A quantised tensor takes three inputs in a row: itself, its scale and its zero point.
struct Extension {
  std::string_view name;
  const char* standard;
  std::size_t first_operand;
  std::size_t operands;      ///< Zero for all that follow.
  std::size_t output_scale;  ///< Followed by the output's zero point.
  const char* attributes = "";
};

constexpr auto extensions = std::to_array<Extension>({
    {"QGemm", "Gemm", 0, 2, 7, "alpha transA transB"},
    {"QLinearAdd", "Add", 0, 2, 6},
    {"QLinearAveragePool", "AveragePool", 0, 1, 3,
     "auto_pad ceil_mode count_include_pad kernel_shape pads strides"},
    {"QLinearConcat", "Concat", 2, 0, 0, "axis"},
    {"QLinearGlobalAveragePool", "GlobalAveragePool", 0, 1, 3},
    {"QLinearLeakyRelu", "LeakyRelu", 0, 1, 3, "alpha"},
    {"QLinearMul", "Mul", 0, 2, 6},
    {"QLinearReduceMean", "ReduceMean", 0, 1, 3, "axes keepdims"},
    {"QLinearSigmoid", "Sigmoid", 0, 1, 3},
    {"QLinearSoftmax", "Softmax", 0, 1, 3, "axis"},
    {"QLinearWhere", "Where", 1, 2, 7},
});

Value* dequantized(Restatement& node, const Values& inputs, Index axis) {
  StatedAttributes attributes;
  if (axis != 1 && node.opset() >= 13) attributes["axis"] = axis;
  return node.add("DequantizeLinear", inputs, attributes);
}

bool restate_extension(Restatement& node, const Extension& extension) {
  onnx::Attributes& read = node.attributes();
  StatedAttributes attributes = node.keep(extension.attributes);
  if (node.is("QLinearSoftmax")) attributes.try_emplace("axis", Index{-1});
  read.ignore({"opset"});  // It is the model's.
  const bool is_turned = read.flag("channels_last");

  Values operands;
  if (node.is("QLinearWhere")) operands.push_back(node.input(0));
  const std::size_t first = extension.first_operand;
  const std::size_t end =
      extension.operands > 0 ? first + 3 * extension.operands : node.inputs().size();
  const Index filter_axis = read.flag("transB") ? 0 : 1;
  for (std::size_t i = first; i < end; i += 3) {
    Value* x = is_turned ? node.channels_first(node.input(i)) : node.input(i);
    operands.push_back(
        dequantized(node, {x, node.input(i + 1), node.optional(i + 2)}, filter_axis));
  }
  if (node.is("QGemm") && node.optional(6) != nullptr) {
    Value* scale = node.add("Mul", {node.input(1), node.input(4)});
    operands.push_back(dequantized(node, {node.input(6), scale}, 0));
    attributes["beta"] = read.real("alpha", 1);
  }

  Value* y = node.add(extension.standard, operands, attributes);
  if (Value* scale = node.optional(extension.output_scale)) {
    y = node.add("QuantizeLinear", {y, scale, node.optional(extension.output_scale + 1)});
  }
  return node.become(is_turned ? node.channels_last(y) : y);
}

bool restate_quantized_conv(Restatement& node) {
  const bool is_turned = node.attributes().flag("channels_last");
  Values inputs = node.inputs();
  Value* x = node.input(0);
  inputs[0] = is_turned ? node.channels_first(x) : x;
  Value* y = node.add("QLinearConv", inputs,
                      node.keep("auto_pad dilations group kernel_shape pads strides"));
  return node.become(is_turned ? node.channels_last(y) : y);
}

Value* cast_like_scale(Restatement& node, Value* x, const Value* scale) {
  const DType dtype = scale->constant ? scale->dtype() : DType::f32;
  return node.add("Cast", {x}, {{"to", static_cast<Index>(dtype)}});
}

/// Each operand is a tensor, its scale and its zero point.
bool become_integer_product(Restatement& node, const Values& x, const Values& weights,
                            Value* bias) {
  Value* sums = node.add("MatMulInteger", {x[0], weights[0], x[2], weights[2]});
  Value* real_sums = cast_like_scale(node, sums, weights[1]);
  Value* y = node.add("Mul", {real_sums, node.add("Mul", {x[1], weights[1]})});
  return node.become(bias != nullptr ? node.add("Add", {y, bias}) : y);
}

/// ONNX Runtime also rounds each step's inputs to bytes. Here they stay as they are.
bool restate_quantized_lstm(Restatement& node) {
  constexpr std::size_t standard_inputs = 8;
  const auto widened = [&](std::size_t weights, std::size_t scale) {
    const auto along_gates = [&](Value* x) {
      return node.add("Reshape", {x, node.list({0, 1, -1})});
    };
    const auto real = [&](std::size_t i) {
      return cast_like_scale(node, node.input(i), node.input(scale));
    };
    Value* steps = node.add("Sub", {real(weights), along_gates(real(scale + 1))});
    return node.add("Transpose", {node.add("Mul", {steps, along_gates(node.input(scale))})},
                    {{"perm", Shape{0, 2, 1}}});
  };
  Values inputs = node.inputs();
  inputs.resize(standard_inputs);
  inputs[1] = widened(1, standard_inputs);
  inputs[2] = widened(2, standard_inputs + 2);
  return node.become("LSTM", inputs,
                     node.keep("activation_alpha activation_beta activations clip direction "
                               "hidden_size input_forget"));
}

}  // namespace

bool restate_quantized(Restatement& node) {
  const auto in = [&](std::size_t i) { return node.input(i); };
  const auto* extension =
      std::ranges::find_if(extensions, [&](auto& it) { return node.is(it.name); });
  if (extension != extensions.end()) return restate_extension(node, *extension);
  if (node.is("QLinearConv")) return restate_quantized_conv(node);
  if (node.is("DynamicQuantizeLSTM")) return restate_quantized_lstm(node);
  if (node.is("MatMulIntegerToFloat")) {
    return become_integer_product(node, {in(0), in(2), node.optional(4)},
                                  {in(1), in(3), node.optional(5)}, node.optional(6));
  }
  return node.is("DynamicQuantizeMatMul") &&
         become_integer_product(node, node.add_several(3, "DynamicQuantizeLinear", {in(0)}),
                                {in(1), in(2), node.optional(3)}, node.optional(4));
}

bool restate_fp8_plugin(Restatement& node) {
  if (node.is("TRT_FP8DequantizeLinear")) return node.become("DequantizeLinear", node.inputs());
  if (!node.is("TRT_FP8QuantizeLinear")) return false;
  constexpr Index e4m3 = 17;
  Value* zero = node.constant(Tensor({DType::f32, {}}).held_for(NarrowType::numbered(e4m3)));
  return node.become("QuantizeLinear", {node.input(0), node.input(1), zero});
}

}  // namespace tercel
