// A kernel gives each line to one team of threads, so a few long lines would leave most of a
// machine idle. They are folded in two steps instead.

#include "ops/builder.h"
#include "passes/fusion/rules.h"
#include "passes/rewrite.h"

namespace tercel::fusion {
namespace {

/// How long the pieces of a line should be, or 0 if it is better left whole.
Index piece_length(const Value& x, Index axis) {
  constexpr Index shortest_line = 16384;
  constexpr Index most_lines = 512;
  const Index length = x.shape()[axis];
  if (length < shortest_line || x.size() == 0 || x.size() / length > most_lines) return 0;
  for (Index piece = 256; piece >= 16; --piece) {
    if (length % piece == 0) return piece;
  }
  return 0;
}

}  // namespace

/// reduce(x) -> reduce(reduce(pieces of x)). A norm is spelled out, so that its means are split.
bool split_long_lines(Graph& graph, Node& node) {
  const auto* op = node.as<AlongAxis>();
  if (op == nullptr || op->function == AxisFunction::softmax || !node.has_fixed_types())
    return false;
  const Index axis = op->axis;
  const Index piece = piece_length(*node.input(0), axis);
  if (piece == 0) return false;

  Builder b(graph, node);
  Value* x = node.input(0);
  if (op->reduces()) {
    Value* parts =
        b.along(b.split_axis(x, axis, {x->shape()[axis] / piece, piece}), op->function, axis + 1);
    return replace_node(graph, node,
                        b.along(b.merge_axes(parts, axis, axis + 2), op->function, axis));
  }
  Value* mean = b.along(x, AxisFunction::mean, axis);
  Value* variance =
      b.along(b.unary(b.minus(x, mean), {UnaryKind::square}), AxisFunction::mean, axis);
  Value* y =
      b.over(b.minus(x, mean), b.unary(b.affine(variance, 1, op->epsilon), {UnaryKind::sqrt}));
  const auto along_line = [&](std::size_t input) {
    return node.input(input) != nullptr
               ? b.spread(b.cast(node.input(input), x->dtype()), axis, x->rank())
               : nullptr;
  };
  return replace_node(graph, node, b.plus(b.times(y, along_line(1)), along_line(2)));
}

}  // namespace tercel::fusion
