#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/graph_builder.h"
#include "ops/along_axis.h"
#include "ops/functions.h"

namespace tercel {

/// Writes primitives into a graph. Every value has its type at once, and whatever follows from
/// constants alone is a constant. A step that would change nothing gives back its input.
class Builder : public GraphBuilder {
 public:
  using GraphBuilder::GraphBuilder;

  /// A constant that holds `value` everywhere.
  Value* filled(double value, DType dtype, const Shape& shape = {});

  // Views. Axes may be negative, and arguments are checked.
  Value* reshape(Value* x, const Shape& shape);
  Value* transpose(Value* x, std::vector<Index> permutation);
  Value* move_axis(Value* x, Index from, Index to);
  Value* slice(Value* x, Index axis, Index start, Index count, Index step = 1);
  Value* reverse(Value* x, Index axis);
  Value* broadcast(Value* x, const Shape& shape);
  Value* concat(Values parts, Index axis);

  /// Joins the axes in [first, last) into one.
  Value* merge_axes(Value* x, Index first, Index last);

  /// Makes several axes of one.
  Value* split_axis(Value* x, Index axis, const Shape& sizes);

  /// A list (or one value), shaped to broadcast along `axis` of a tensor of `rank`.
  Value* spread(Value* list, Index axis, Index rank);

  /// Adds `fill`, a single value, on both sides of one axis. A negative count crops.
  Value* pad(Value* x, Index axis, Index before, Index after, Value* fill);

  // Arithmetic, on integers too.
  Value* cast(Value* x, DType dtype);
  Value* unary(Value* x, Unary function);
  Value* binary(BinaryKind function, Value* a, Value* b);

  /// `binary`, without turning a constant into an argument of a unary function. Division by a
  /// constant then stays a division, which matters ahead of rounding.
  Value* exact_binary(BinaryKind function, Value* a, Value* b);

  Value* affine(Value* x, float scale, float shift = -0.0F) {
    return scale == 1 && shift == 0 ? x : unary(x, {UnaryKind::affine, scale, shift});
  }

  /// These two give `a` if `b` is null, as an optional input may be.
  Value* plus(Value* a, Value* b) { return b != nullptr ? binary(BinaryKind::add, a, b) : a; }
  Value* times(Value* a, Value* b) { return b != nullptr ? binary(BinaryKind::multiply, a, b) : a; }
  Value* minus(Value* a, Value* b) { return binary(BinaryKind::subtract, a, b); }
  Value* over(Value* a, Value* b) { return binary(BinaryKind::divide, a, b); }

  /// `function` is a comparison, and the result is bool.
  Value* compare(BinaryKind function, Value* a, Value* b) { return exact_binary(function, a, b); }

  /// ONNX's Where.
  Value* choose(Value* condition, Value* if_true, Value* if_false);

  // See ops/indexed.h. Axes may be negative, and the inputs of `gather` have one rank.
  Value* gather(Value* x, Value* indices, Index axis);
  Value* top_k(Value* x, Index axis, Index count, bool largest = true);

  Value* along(Value* x, AxisFunction function, Index axis, float epsilon = 0);

  /// NumPy's matrix product. With constant weights it is a Linear.
  Value* matmul(Value* a, Value* b);
};

}  // namespace tercel
