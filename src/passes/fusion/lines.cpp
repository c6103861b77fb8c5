// Functions of lines that are made of several steps. A kernel gives each line to one team of
// threads, so a few long lines would leave most of a machine idle. They are folded in two steps.

#include "ops/builder.h"
#include "ops/reference.h"
#include "passes/fusion/rules.h"
#include "passes/rewrite.h"

namespace tercel::fusion {
namespace {

constexpr Index longest_piece = 256;

bool is_last_axis(const Value& x, Index axis) {
  return size_between(x.shape(), axis + 1, x.rank()) == 1;
}

bool has_few_lines(const Value& x, Index axis, Index shortest) {
  constexpr Index most_lines = 512;
  const Index length = x.shape()[axis];
  return length >= shortest && x.size() > 0 && x.size() / length <= most_lines;
}

/// Lines across the last axis are likely strided, and so slower.
bool has_few_long_lines(const Value& x, Index axis) {
  return has_few_lines(x, axis, is_last_axis(x, axis) ? 16384 : 8192);
}

/// An instance norm's lines run across a picture's pixels, and it passes over them three times.
bool is_norm_of_few_planes(const Node& node, const AlongAxis& op) {
  return op.function == AxisFunction::layer_norm && node.input(1) == nullptr &&
         has_few_lines(*node.input(0), op.axis, 2048);
}

/// In steps, a softmax would pass over the whole tensor four times.
bool stays_in_a_cores_cache(const Value& x, Index axis) {
  return is_last_axis(x, axis) && x.shape()[axis] <= 1 << 17;
}

/// Given a `centre`, it reduces the squares of the distances from that. They are taken in the
/// pieces' shape, so that a back end can join them to the reduction.
Value* reduce_in_pieces(Builder& b, Value* x, AxisFunction function, Index axis,
                        Value* centre = nullptr) {
  const auto terms = [&](Value* elements, const Shape& ones) {
    if (centre == nullptr) return elements;
    return b.unary(b.minus(elements, b.split_axis(centre, axis, ones)), {UnaryKind::square});
  };
  const Index length = x->shape()[axis];
  for (Index piece = longest_piece; piece >= 16; --piece) {
    if (length % piece != 0) continue;
    Value* pieces = terms(b.split_axis(x, axis, {length / piece, piece}), {1, 1});
    Value* parts = b.along(pieces, function, axis + 1);
    return b.along(b.merge_axes(parts, axis, axis + 2), function, axis);
  }
  const Index rest = length % longest_piece;
  Value* head = reduce_in_pieces(b, b.slice(x, axis, 0, length - rest), function, axis, centre);
  Value* tail = b.along(terms(b.slice(x, axis, length - rest, rest), {1}), function, axis);
  if (function != AxisFunction::mean) return b.along(b.concat({head, tail}, axis), function, axis);
  const float share = static_cast<float>(rest) / static_cast<float>(length);
  return b.plus(b.affine(head, 1 - share), b.affine(tail, share));
}

Value* log_softmax(Builder& b, Value* x, Index axis) {
  x = b.minus(x, b.along(x, AxisFunction::max, axis));
  Value* smaller_terms = b.exact_binary(BinaryKind::keep_if, b.unary(x, {UnaryKind::exp}), x);
  Value* ones = b.affine(b.unary(x, {UnaryKind::non_zero}), -1, 1);
  Value* rest = b.plus(b.along(smaller_terms, AxisFunction::sum, axis),
                       b.affine(b.along(ones, AxisFunction::sum, axis), 1, -1));
  // log(1 + r) lies between r - r^2 / 2 and r.
  Value* logarithm = b.unary(b.affine(rest, 1, 1), {UnaryKind::log});
  logarithm = b.binary(BinaryKind::max, logarithm, b.times(b.affine(rest, -0.5F, 1), rest));
  return b.minus(x, b.binary(BinaryKind::min, logarithm, rest));
}

}  // namespace

template <Repertoire Kernels>
bool spell_out_log_softmax(Graph& graph, Node& node) {
  const auto* op = node.as<LogSoftmax>();
  if (op == nullptr || !node.has_fixed_types()) return false;
  Value* x = node.input(0);
  const bool is_whole = !has_few_long_lines(*x, op->axis) || stays_in_a_cores_cache(*x, op->axis);
  if (Kernels == Repertoire::wide && is_whole) return false;
  Builder b(graph, node);
  return replace_node(graph, node, log_softmax(b, x, op->axis));
}

/// reduce(x) -> reduce(reduce(pieces of x)). A softmax or a norm is spelled out, so that its
/// reductions are split.
template <Repertoire Kernels>
bool split_long_lines(Graph& graph, Node& node) {
  const auto* op = node.as<AlongAxis>();
  if (op == nullptr || !node.has_fixed_types()) return false;
  const bool idles_a_gpu = Kernels == Repertoire::narrow && is_norm_of_few_planes(node, *op);
  if (!idles_a_gpu && !has_few_long_lines(*node.input(0), op->axis)) return false;
  const Index axis = op->axis;
  Builder b(graph, node);
  Value* x = node.input(0);
  if (op->reduces()) return replace_node(graph, node, reduce_in_pieces(b, x, op->function, axis));
  if (op->function == AxisFunction::softmax) {
    if (Kernels == Repertoire::wide && stays_in_a_cores_cache(*x, axis)) return false;
    Value* weights = b.unary(b.minus(x, b.along(x, AxisFunction::max, axis)), {UnaryKind::exp});
    Value* total = b.along(weights, AxisFunction::sum, axis);
    return replace_node(graph, node, b.times(weights, b.unary(total, {UnaryKind::reciprocal})));
  }
  Value* mean = b.along(x, AxisFunction::mean, axis);
  Value* variance = reduce_in_pieces(b, x, AxisFunction::mean, axis, mean);
  Value* deviation = b.unary(b.affine(variance, 1, op->epsilon), {UnaryKind::sqrt});
  Value* y = b.times(b.minus(x, mean), b.unary(deviation, {UnaryKind::reciprocal}));
  const auto along_line = [&](std::size_t input) {
    return node.input(input) != nullptr
               ? b.spread(b.cast(node.input(input), x->dtype()), axis, x->rank())
               : nullptr;
  };
  return replace_node(graph, node, b.plus(b.times(y, along_line(1)), along_line(2)));
}

template bool spell_out_log_softmax<Repertoire::narrow>(Graph&, Node&);
template bool spell_out_log_softmax<Repertoire::wide>(Graph&, Node&);
template bool split_long_lines<Repertoire::narrow>(Graph&, Node&);
template bool split_long_lines<Repertoire::wide>(Graph&, Node&);

}  // namespace tercel::fusion
