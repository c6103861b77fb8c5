// Layers that ONNX Runtime's optimiser has joined to their activations, or given another layout.

#include <array>

#include "base/error.h"
#include "passes/restate/restatement.h"

namespace tercel {
namespace {

constexpr std::string_view conv_attributes = "auto_pad dilations group kernel_shape pads strides";

/// `settings` are in the order of the standard operator's.
Value* activated(Restatement& node, Value* x, const std::vector<float>& settings) {
  if (!node.attributes().has("activation")) return x;
  const std::string name = node.attributes().string("activation");
  const auto setting = [&](std::size_t i) { return i < settings.size() ? settings[i] : 1; };
  if (name == "ScaledTanh" || name == "ParametricSoftplus") {
    Value* y = node.add(name == "ScaledTanh" ? "Tanh" : "Softplus",
                        {node.add("Mul", {x, node.number(setting(1))})});
    return node.add("Mul", {y, node.number(setting(0))});
  }
  const std::array names = name == "Clip" ? std::array{"min", "max"}
                                          : std::array{"alpha", name == "Selu" ? "gamma" : "beta"};
  StatedAttributes attributes;
  // HardSwish has no settings, although the optimiser notes those of the HardSigmoid in it.
  for (std::size_t i = 0; i < std::min(settings.size(), names.size()) && name != "HardSwish"; ++i) {
    attributes[names.at(i)] = settings[i];
  }
  return node.add(name, {x}, attributes);
}

bool restate_conv(Restatement& node) {
  const bool is_turned = node.is("NhwcConv NhwcFusedConv");
  const auto usual = [&](Value* x) { return is_turned ? node.channels_first(x) : x; };
  Value* weights = node.is("NhwcConv") ? usual(node.input(1)) : node.input(1);
  Value* y = node.add("Conv", {usual(node.input(0)), weights, node.optional(2)},
                      node.keep(conv_attributes));
  if (node.optional(3) != nullptr) y = node.add("Add", {y, usual(node.input(3))});
  y = activated(node, y, node.attributes().reals("activation_params"));
  return node.become(is_turned ? node.channels_last(y) : y);
}

bool restate_gemm(Restatement& node) {
  std::vector<float> settings;
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (node.attributes().has(name)) settings.push_back(node.attributes().real(name));
  }
  Value* y = node.add("Gemm", node.inputs(), node.keep("alpha beta transA transB"));
  return node.become(activated(node, y, settings));
}

}  // namespace

bool restate_fused(Restatement& node) {
  if (node.is("FusedConv NhwcConv NhwcFusedConv")) return restate_conv(node);
  if (node.is("FusedGemm")) return restate_gemm(node);
  if (!node.is("NhwcMaxPool")) return false;
  Value* y = node.add("MaxPool", {node.channels_first(node.input(0))},
                      node.keep("auto_pad ceil_mode dilations kernel_shape pads strides"));
  return node.become(node.channels_last(y));
}

}  // namespace tercel
