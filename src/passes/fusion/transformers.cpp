// Finds layer normalisation and attention, which exporters spell out.

#include <algorithm>
#include <numeric>

#include "graph/remarks.h"
#include "ops/along_axis.h"
#include "ops/matmul.h"
#include "ops/views.h"
#include "passes/fusion/patterns.h"
#include "passes/fusion/rules.h"
#include "passes/rewrite.h"

namespace tercel::fusion {
namespace {

/// Wider heads do not fit the registers of the attention kernels.
constexpr Index widest_head = 128;

/// The input of the node that makes `value`, if that node applies `kind`.
Value* argument_of(const Value* value, UnaryKind kind) {
  const Unary* unary = value != nullptr ? as_unary(value->producer) : nullptr;
  return unary != nullptr && unary->kind == kind ? value->producer->input(0) : nullptr;
}

const AlongAxis* producer_along_axis(const Value* value, AxisFunction function) {
  const auto* op = producer_as<AlongAxis>(value);
  return op != nullptr && op->function == function ? op : nullptr;
}

bool is_square_of(const Value* value, const Value* root) {
  const auto product = as_binary(value->producer, BinaryKind::multiply);
  return product ? product->left == root && product->right == root
                 : argument_of(value, UnaryKind::square) == root;
}

Shape leading_axes(const Value& matrix) {
  return {matrix.shape().begin(), matrix.shape().end() - 2};
}

}  // namespace

/// d / sqrt(mean(d^2) + epsilon), where d = x - mean(x), -> layer_norm(x).
bool recognise_layer_norm(Graph& graph, Node& node) {
  const auto quotient = as_binary(&node, BinaryKind::divide);
  if (!quotient) return false;
  const auto centred = as_binary(quotient->left->producer, BinaryKind::subtract);
  const Value* padded_variance = argument_of(quotient->right, UnaryKind::sqrt);
  const Value* variance = argument_of(padded_variance, UnaryKind::affine);
  if (!centred || variance == nullptr) return false;
  const Unary& padding = *as_unary(padded_variance->producer);
  const AlongAxis* mean = producer_along_axis(centred->right, AxisFunction::mean);
  const AlongAxis* mean_square = producer_along_axis(variance, AxisFunction::mean);
  if (mean == nullptr || mean_square == nullptr || mean->axis != mean_square->axis ||
      padding.alpha != 1 || centred->right->producer->input(0) != centred->left ||
      !is_square_of(variance->producer->input(0), quotient->left)) {
    return false;
  }
  auto norm = std::make_shared<AlongAxis>(*mean);
  norm->function = AxisFunction::layer_norm;
  norm->epsilon = padding.beta;
  return replace_node(graph, node,
                      graph.add(node.name, "LayerNormalization", norm, {centred->left}, &node));
}

/// layer_norm(x) * scale + bias -> layer_norm(x, scale, bias), a step at a time.
bool fuse_scale_into_layer_norm(Graph& graph, Node& node) {
  const auto product = as_binary(&node, BinaryKind::multiply);
  const auto operands = product ? product : as_binary(&node, BinaryKind::add);
  if (!operands) return false;
  auto [normed, constant] = *operands;
  if (normed->constant) std::swap(normed, constant);
  const AlongAxis* norm = producer_along_axis(normed, AxisFunction::layer_norm);
  const Node* producer = private_producer(normed);
  if (norm == nullptr || producer == nullptr) return false;

  // The scale comes first, and the bias only after a scale.
  const std::size_t slot = product ? 1 : 2;
  const auto values = constant_along(*constant, *normed, norm->axis);
  if (!values || producer->inputs.size() != slot) return false;
  std::vector<Value*> inputs = producer->inputs;
  inputs.push_back(graph.add_constant(
      constant->name, Tensor::from({std::ssize(*values)}, *values).cast(normed->dtype())));
  return replace_node(graph, node, add_like(graph, node, *producer, producer->op, inputs));
}

/// (s a) b, a (s b) and s (a b) -> matmul(a, b) with a scale.
bool fuse_scale_into_matmul(Graph& graph, Node& node) {
  const auto scaled = [&](const Node& product, float scale, std::vector<Value*> inputs) {
    auto op = std::make_shared<MatMul>(*product.as<MatMul>());
    op->scale *= scale;
    return replace_node(graph, node, add_like(graph, node, product, op, std::move(inputs)));
  };
  if (const auto scale = as_scale(&node)) {
    const Node* product = private_producer(node.input(0));
    return product != nullptr && product->as<MatMul>() && scaled(*product, *scale, product->inputs);
  }
  if (!node.as<MatMul>() || !node.has_fixed_types()) return false;
  for (std::size_t i = 0; i < 2; ++i) {
    const Node* producer = private_producer(node.input(i));
    const auto scale = as_scale(producer);
    if (!scale) continue;
    std::vector<Value*> inputs = node.inputs;
    inputs[i] = producer->input(0);
    return scaled(node, *scale, std::move(inputs));
  }
  return false;
}

/// softmax(q k [+ mask]) v -> attention(q, k^T, v [, mask]), which never stores the scores.
bool recognise_attention(Graph& graph, Node& node) {
  const auto* weighting = node.as<MatMul>();
  if (weighting == nullptr || weighting->scale != 1 || !node.has_fixed_types()) return false;
  const AlongAxis* along = producer_along_axis(node.input(0), AxisFunction::softmax);
  if (along == nullptr || along->axis != node.input(0)->rank() - 1) return false;
  const Node* softmax = private_producer(node.input(0));
  if (softmax == nullptr) return decline(node, "not attention: the weights have other readers");

  const Node* scoring = private_producer(softmax->input(0));
  Value* mask = nullptr;
  if (const auto sum = as_binary(scoring, BinaryKind::add)) {
    if (sum->left->shape() != softmax->input(0)->shape()) return false;
    scoring = private_producer(sum->left);
    mask = sum->right;
  }
  if (scoring == nullptr || !scoring->as<MatMul>()) {
    return decline(
        node, "not attention: the scores are not a product and one mask, or have other readers");
  }
  Value* q = scoring->input(0);
  Value* k = scoring->input(1);
  Value* v = node.input(1);
  if (std::min({q->rank(), k->rank(), v->rank()}) < 2 || leading_axes(*q) != leading_axes(*k) ||
      leading_axes(*q) != leading_axes(*v)) {
    return decline(node, "not attention: queries, keys and values differ in their leading axes");
  }
  if (std::max(q->shape().back(), v->shape().back()) > widest_head) {
    return decline(node, "not attention: its heads are too wide for the kernels");
  }

  std::vector<Index> swap_last_two(k->rank());
  std::iota(swap_last_two.begin(), swap_last_two.end(), 0);
  std::swap(swap_last_two.end()[-1], swap_last_two.end()[-2]);
  k = graph.add(k->name + "/keys", "Transpose", std::make_shared<TransposeView>(swap_last_two), {k},
                &node);
  auto attention = std::make_shared<Attention>();
  attention->scale = scoring->as<MatMul>()->scale;
  std::vector<Value*> inputs = {q, k, v};
  if (mask != nullptr) inputs.push_back(mask);
  return replace_node(graph, node, graph.add(node.name, "Attention", attention, inputs, &node));
}

}  // namespace tercel::fusion
