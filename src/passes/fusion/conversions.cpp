// Spells the conversions that no layer took as Pointwise steps, which then join their neighbours.

#include "ops/builder.h"
#include "ops/pointwise.h"
#include "ops/quantized.h"
#include "passes/fusion/patterns.h"
#include "passes/fusion/rules.h"
#include "passes/rewrite.h"

namespace tercel::fusion {
namespace {

PointwiseStep affine_step(float scale, float shift) {
  return {.unary = {UnaryKind::affine, scale, shift}};
}

}  // namespace

/// dequantize(a) + dequantize(b) -> one chain that reads both as bytes.
bool add_bytes(Graph& graph, Node& node) {
  const auto sum = as_binary(&node, BinaryKind::add);
  const auto* left = sum ? producer_as<Dequantize>(sum->left) : nullptr;
  const auto* right = sum ? producer_as<Dequantize>(sum->right) : nullptr;
  if (left == nullptr || right == nullptr) return false;
  // It counts in the right one's steps.
  const float ratio = left->grid.scale / right->grid.scale;
  const float zero =
      static_cast<float>(left->grid.zero) * ratio + static_cast<float>(right->grid.zero);
  Pointwise chain;
  chain.steps = {affine_step(ratio, -zero), {.operand = 1}, affine_step(right->grid.scale, 0)};
  const Values bytes{sum->left->producer->input(0), sum->right->producer->input(0)};
  return replace_node(graph, node, Builder(graph, node).add(chain, bytes));
}

bool spell_out_quantize(Graph& graph, Node& node) {
  const auto* quantize = node.as<Quantize>();
  if (quantize == nullptr) return false;
  Builder b(graph, node);
  Values inputs{node.input(0)};
  if (quantize->grid.scale != 1) inputs.push_back(b.filled(quantize->grid.scale, DType::f32));
  return replace_node(graph, node, b.add(quantize->spelled_out(), inputs));
}

bool spell_out_round_to_grid(Graph& graph, Node& node) {
  if (!node.as<RoundToGrid>()) return false;
  constexpr int scale = 1;
  constexpr int zero = 2;
  Pointwise chain;
  chain.steps = {{.operand = scale, .binary = BinaryKind::divide},
                 {.unary = {UnaryKind::round}},
                 {.operand = zero, .binary = BinaryKind::add},
                 {.unary = {UnaryKind::clip, 0, 255}},
                 {.operand = zero, .binary = BinaryKind::subtract},
                 {.operand = scale, .binary = BinaryKind::multiply}};
  return replace_node(graph, node, Builder(graph, node).add(chain, node.inputs));
}

/// A cast to or from floats.
bool spell_out_convert(Graph& graph, Node& node) {
  const auto* convert = node.as<Convert>();
  if (convert == nullptr || !node.has_fixed_types()) return false;
  const DType source = node.input(0)->dtype();
  const bool from_floats = is_float(source);
  // A bool is 0 or 1 in any type, so its comparison may as well write the target.
  if (!from_floats && !is_float(convert->target) && source != DType::boolean) return false;
  Pointwise chain;
  chain.result = convert->target;
  if (from_floats && chain.result == DType::boolean)
    chain.steps = {{.unary = {UnaryKind::non_zero}}};
  if (from_floats && chain.result == DType::u8 && !convert->is_lossless) {
    chain.steps = {{.unary = {UnaryKind::truncate}}};
  }
  return replace_node(graph, node, Builder(graph, node).add(chain, node.inputs));
}

bool spell_out_dequantize(Graph& graph, Node& node) {
  const auto* dequantize = node.as<Dequantize>();
  if (dequantize == nullptr) return false;
  const auto [scale, zero] = dequantize->grid;
  Pointwise chain;
  if (zero != 0) chain.steps.push_back(affine_step(1, static_cast<float>(-zero)));
  if (scale != 1) chain.steps.push_back(affine_step(scale, 0));
  return replace_node(graph, node, Builder(graph, node).add(chain, node.inputs));
}

}  // namespace tercel::fusion
