// Finds layer normalisation and attention, which exporters spell out.

#include <algorithm>

#include "graph/remarks.h"
#include "ops/along_axis.h"
#include "ops/builder.h"
#include "ops/conv.h"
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

/// A term that is added to attention's scores, while they have some shape.
struct Mask {
  Value* value;
  Shape scores;

  /// The shape in which it broadcasts alike to the same scores in another shape, if there is one.
  std::optional<Shape> shape_within(const Shape& other) const {
    const auto spread = Layout::row_major(value->shape()).broadcast_to(scores).reshaped(other);
    if (!spread) return std::nullopt;
    Shape shape = other;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (spread->strides[axis] == 0) shape[axis] = 1;
    }
    return shape;
  }
};

/// The product from which the scores come by sums and reshapes alone, or null. Adds to `masks`.
const Node* find_scoring(const Value* scores, std::vector<Mask>& masks) {
  constexpr std::size_t most_masks = 4;
  const Node* node = private_producer(scores);
  while (node != nullptr && node->as<ReshapeView>()) node = private_producer(node->input(0));
  if (node == nullptr || node->as<MatMul>()) return node;
  const auto sum = as_binary(node, BinaryKind::add);
  if (!sum || masks.size() == most_masks) return nullptr;
  for (const auto [rest, mask] : {*sum, BinaryMatch{sum->right, sum->left}}) {
    if (rest->type != node->output()->type) continue;
    masks.push_back({mask, rest->shape()});
    if (const Node* scoring = find_scoring(rest, masks)) return scoring;
    masks.pop_back();
  }
  return nullptr;
}

bool is_sum_of_products(const Value* value, int depth = 0) {
  constexpr int deepest = 12;
  const Node* node = value->producer;
  if (node == nullptr || depth == deepest) return false;
  if (node->as<MatMul>() || node->as<Linear>()) return true;
  const auto is_too = [&](const Value* input) { return is_sum_of_products(input, depth + 1); };
  return (node->as<ViewOperator>() || as_binary(node, BinaryKind::add)) &&
         std::ranges::all_of(node->inputs, is_too);
}

/// A shape of the scores in which all the masks can be added up.
std::optional<Shape> common_shape(const std::vector<Mask>& masks) {
  for (const Mask& each : masks) {
    const auto fits = [&](const Mask& mask) { return mask.shape_within(each.scores).has_value(); };
    if (std::ranges::all_of(masks, fits)) return each.scores;
  }
  return std::nullopt;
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

/// (a b) * c -> (a * c) b, for a constant with a factor for each row or matrix, where `a` is the
/// smaller. Cosine attention scales each head's scores so, and is ordinary attention afterwards.
bool hoist_row_factors_into_matmul(Graph& graph, Node& node) {
  const auto scaled = as_binary(&node, BinaryKind::multiply);
  if (!scaled) return false;
  Value* factors = scaled->right->constant ? scaled->right : scaled->left;
  const Node* product = private_producer(scaled->right->constant ? scaled->left : scaled->right);
  if (!factors->constant || factors->rank() == 0 || factors->shape().back() != 1 ||
      product == nullptr || !product->as<MatMul>()) {
    return false;
  }
  Value* left = product->input(0);
  const Value& result = *product->output();
  if (left->rank() < 2 || left->rank() != result.rank() || product->input(1)->rank() < 2 ||
      node.output()->shape() != result.shape() || leading_axes(*left) != leading_axes(result) ||
      left->size() > result.size()) {
    return false;
  }
  Value* scaled_left = Builder(graph, node).times(left, factors);
  return replace_node(
      graph, node, add_like(graph, node, *product, product->op, {scaled_left, product->input(1)}));
}

/// softmax(q k [+ masks]) v -> attention(q, k^T, v [, mask]), which never stores the scores.
bool recognise_attention(Graph& graph, Node& node) {
  const auto* weighting = node.as<MatMul>();
  if (weighting == nullptr || weighting->scale != 1 || !node.has_fixed_types()) return false;
  const AlongAxis* along = producer_along_axis(node.input(0), AxisFunction::softmax);
  if (along == nullptr || along->axis != node.input(0)->rank() - 1) return false;
  const Node* softmax = private_producer(node.input(0));
  if (softmax == nullptr) return decline(node, "not attention: the weights have other readers");

  const Shape& scores = softmax->input(0)->shape();
  std::vector<Mask> masks;
  const Node* scoring = find_scoring(softmax->input(0), masks);
  if (element_count(scores) == 0) return false;
  const std::optional<Shape> masked = masks.empty() ? scores : common_shape(masks);
  if (scoring == nullptr || scoring->output()->shape() != scores || !masked) {
    return decline(node,
                   "not attention: the scores are not a product and masks, or have other readers");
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

  Builder b(graph, node);
  Values inputs = {q, b.move_axis(k, -1, -2), v};
  Value* mask = nullptr;
  for (const Mask& each : masks)
    mask = b.plus(b.reshape(each.value, each.shape_within(*masked).value()), mask);
  if (mask != nullptr) {
    if (masked->size() >= 2 && std::equal(scores.end() - 2, scores.end(), masked->end() - 2)) {
      // Swin's windows and images share an axis but for its mask, which only needs them apart.
      for (Value*& input : inputs) {
        Shape shape = *masked;
        std::copy_n(input->shape().end() - 2, 2, shape.end() - 2);
        input = b.reshape(input, shape);
      }
    } else {
      mask = b.reshape(b.broadcast(mask, *masked), scores);
    }
    inputs.push_back(mask);
  }
  auto attention = std::make_shared<Attention>();
  attention->scale = scoring->as<MatMul>()->scale;
  attention->mask_is_learned = mask != nullptr && is_sum_of_products(mask);
  Value* result = graph.add(node.name, "Attention", attention, inputs, &node);
  return replace_node(graph, node, b.reshape(result, node.output()->shape()));
}

/// attention(q, k, v, rows + columns) -> attention(q, k, v, rows, columns), where the terms vary
/// with only the row and only the column of a grid of keys. SAM's sum would be 400 MB in each
/// layer.
bool keep_mask_in_terms(Graph& graph, Node& node) {
  const auto* attention = node.as<Attention>();
  if (attention == nullptr || !attention->mask_is_learned || node.inputs.size() != 4) return false;
  const Value& mask = *node.input(3);
  const Node* reshape = private_producer(&mask);
  if (reshape == nullptr || !reshape->as<ReshapeView>()) return false;
  const auto sum = as_binary(private_producer(reshape->input(0)), BinaryKind::add);
  const Shape& grid = reshape->input(0)->shape();
  if (!sum || grid.size() < 2 || mask.rank() == 0) return false;
  const Index height = grid.end()[-2];
  const Index width = grid.back();
  if (height * width != mask.shape().back() || height * width != node.input(1)->shape().end()[-2])
    return false;

  const auto is_even_along = [](const Value* term, Index from_end) {
    return term->rank() < from_end || term->shape().end()[-from_end] == 1;
  };
  auto [rows, columns] = *sum;
  if (!is_even_along(rows, 1)) std::swap(rows, columns);
  if (!is_even_along(rows, 1) || !is_even_along(columns, 2)) return false;
  if (width % 2 != 0 || height + width > Attention::most_grid_terms)
    return decline(node, "its mask is stored whole: the grid of keys is odd or too large");

  Builder b(graph, node);
  const auto as_input = [&](Value* term, Index term_rows, Index term_columns) {
    Shape spread = grid;
    spread.end()[-2] = term_rows;
    spread.back() = term_columns;
    Shape shape = mask.shape();
    shape.back() = term_rows * term_columns;
    return b.reshape(b.broadcast(term, spread), shape);
  };
  graph.set_inputs(node, {node.input(0), node.input(1), node.input(2), as_input(rows, height, 1),
                          as_input(columns, 1, width)});
  return true;
}

}  // namespace tercel::fusion
