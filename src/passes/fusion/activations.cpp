// Finds activations that exporters spell out as x * gate(x).

#include <algorithm>
#include <cmath>
#include <numbers>

#include "passes/fusion/patterns.h"
#include "passes/fusion/rules.h"
#include "passes/rewrite.h"

namespace tercel::fusion {
namespace {

/// `scale * function(x)`.
struct ScaledActivation {
  Unary function;
  float scale = 1;
};

/// The unary steps that lead from `x` to `value` and serve nothing else; empty if there are none.
std::vector<Unary> steps_between(const Value* x, const Value* value) {
  constexpr std::size_t longest_gate = 3;
  std::vector<Unary> steps;
  while (value != x) {
    const Unary* step = as_unary(private_producer(value));
    if (step == nullptr || steps.size() == longest_gate) return {};
    steps.insert(steps.begin(), *step);
    value = value->producer->input(0);
  }
  return steps;
}

/// What x * gate(x) is, if it has a name.
std::optional<ScaledActivation> name_of_gate(const std::vector<Unary>& gate) {
  using enum UnaryKind;
  std::vector<UnaryKind> kinds(gate.size());
  std::ranges::transform(gate, kinds.begin(), &Unary::kind);

  if (kinds == std::vector{sigmoid}) return ScaledActivation{{silu}};
  if (kinds == std::vector{softplus, tanh}) return ScaledActivation{{mish}};
  if (kinds == std::vector{hard_sigmoid}) {
    return ScaledActivation{{hard_swish, gate[0].alpha, gate[0].beta}};
  }
  if (kinds == std::vector{affine, clip}) {
    const float top = gate[1].beta;
    if (gate[1].alpha != 0 || !std::isnormal(top) || top < 0) return std::nullopt;
    return ScaledActivation{{hard_swish, gate[0].alpha / top, gate[0].beta / top}, top};
  }
  if (kinds == std::vector{affine, erf, affine}) {
    const bool over_root_two = std::abs(gate[0].alpha * std::numbers::sqrt2 - 1) < 1e-6;
    if (!over_root_two || gate[0].beta != 0 || gate[2].alpha != gate[2].beta) return std::nullopt;
    return ScaledActivation{{gelu}, 2 * gate[2].alpha};
  }
  return std::nullopt;
}

}  // namespace

/// a (c x + d) + b -> (a c) x + (a d + b).
bool merge_affine_steps(Graph& graph, Node& node) {
  const Unary* outer = as_unary(&node);
  if (outer == nullptr || outer->kind != UnaryKind::affine) return false;
  const Node* producer = private_producer(node.input(0));
  const Unary* inner = as_unary(producer);
  if (inner == nullptr || inner->kind != UnaryKind::affine) return false;
  const Unary merged{UnaryKind::affine, outer->alpha * inner->alpha,
                     outer->alpha * inner->beta + outer->beta};
  if (!std::isnormal(merged.alpha) || !std::isfinite(merged.beta)) return false;
  return replace_node(graph, node, add_unary(graph, node, producer->input(0), merged));
}

/// (a x) y -> a (x y), which brings every spelling of an activation to one form.
bool hoist_scale_out_of_product(Graph& graph, Node& node) {
  if (!as_binary(&node, BinaryKind::multiply)) return false;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Node* producer = private_producer(node.input(i));
    const std::optional<float> scale = as_scale(producer);
    // With a factor far from 1, the reordered product might overflow where the original did not.
    if (!scale || std::abs(std::log2(std::abs(*scale))) > 4) continue;
    std::vector<Value*> inputs = node.inputs;
    inputs[i] = producer->input(0);
    Value* product = add_like(graph, node, node, node.op, std::move(inputs));
    return replace_node(graph, node, add_unary(graph, node, product, {UnaryKind::affine, *scale}));
  }
  return false;
}

/// x * gate(x) -> SiLU, Mish, hard-swish or GELU.
bool recognise_gated_activation(Graph& graph, Node& node) {
  const auto product = as_binary(&node, BinaryKind::multiply);
  if (!product) return false;
  for (const auto [x, gate] : {*product, BinaryMatch{product->right, product->left}}) {
    const auto activation = name_of_gate(steps_between(x, gate));
    if (!activation) continue;
    Value* result = add_unary(graph, node, x, activation->function);
    if (activation->scale != 1) {
      result = add_unary(graph, node, result, {UnaryKind::affine, activation->scale});
    }
    return replace_node(graph, node, result);
  }
  return false;
}

}  // namespace tercel::fusion
