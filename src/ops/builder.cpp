#include "ops/builder.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/conv.h"
#include "ops/exact.h"
#include "ops/indexed.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/reference.h"
#include "ops/views.h"

namespace tercel {
namespace {

/// The value of `constant`, if it is one finite number that can be an argument of a function of x.
std::optional<float> scalar_for(const Value& constant, const Value& x) {
  if (!constant.constant || constant.size() != 1 || constant.rank() > x.rank() || x.constant ||
      !is_kernel_float(x.dtype())) {
    return std::nullopt;
  }
  const auto value = static_cast<float>(real_scalar(constant.constant));
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

/// Whether `constant` is all zeros, as an attention mask that hides nothing is, and fits within x.
bool adds_nothing(const Value& constant, const Value& x) {
  const auto is_zero = [](std::byte byte) { return byte == std::byte{0}; };
  return constant.constant && !x.constant && constant.dtype() == x.dtype() &&
         broadcast_shapes(x.shape(), constant.shape()) == x.shape() &&
         std::ranges::all_of(constant.constant.bytes(), is_zero);
}

/// function(x, c), or function(c, x) if `swapped`, as a function of x.
std::optional<Unary> with_constant(BinaryKind function, float c, bool swapped) {
  using enum UnaryKind;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  constexpr float nothing = -0.0F;  // Adding this keeps even the sign of a zero.
  switch (function) {
    case BinaryKind::add: return Unary{affine, 1, c};
    case BinaryKind::subtract: return swapped ? Unary{affine, -1, c} : Unary{affine, 1, -c};
    case BinaryKind::multiply: return Unary{affine, c, nothing};
    case BinaryKind::min: return Unary{clip, -infinity, c};
    case BinaryKind::max: return Unary{clip, c, infinity};
    case BinaryKind::divide:
      if (swapped && c == 1) return Unary{reciprocal};
      if (!swapped && std::isnormal(1 / c)) return Unary{affine, 1 / c, nothing};
      break;
    case BinaryKind::pow:
      if (!swapped && c == 2) return Unary{square};
      if (!swapped && c == 0.5F) return Unary{sqrt};
      break;
    case BinaryKind::prelu:
      if (!swapped) return Unary{leaky_relu, c};
      break;
    default: break;
  }
  return std::nullopt;
}

}  // namespace

Value* Builder::filled(double value, DType dtype, const Shape& shape) {
  return constant(tercel::broadcast(Tensor::from<double>({}, {value}).cast(dtype), shape));
}

Value* Builder::reshape(Value* x, const Shape& shape) {
  if (shape == x->shape()) return x;
  if (element_count(shape) != x->size()) {
    fail("cannot reshape {} to {}", to_string(x->shape()), to_string(shape));
  }
  return x->constant ? constant(x->constant.reshaped(shape)) : add(ReshapeView(shape), {x});
}

Value* Builder::transpose(Value* x, std::vector<Index> permutation) {
  for (Index& axis : permutation) axis = normalize_axis(axis, x->rank());
  const std::vector<Index> unchanged = first_indices(x->rank());
  if (!std::ranges::is_permutation(permutation, unchanged)) {
    fail("[{}] is not an order of the axes of {}", join(permutation), to_string(x->shape()));
  }
  return permutation == unchanged ? x : add(TransposeView(permutation), {x});
}

Value* Builder::move_axis(Value* x, Index from, Index to) {
  std::vector<Index> order = first_indices(x->rank());
  order.erase(order.begin() + normalize_axis(from, x->rank()));
  order.insert(order.begin() + normalize_axis(to, x->rank()), from);
  return transpose(x, order);
}

Value* Builder::slice(Value* x, Index axis, Index start, Index count, Index step) {
  axis = normalize_axis(axis, x->rank());
  const Index length = x->shape()[axis];
  const auto inside = [&](Index at) { return at >= 0 && at < length; };
  if (count < 0 || count > length ||
      (count > 0 && !(inside(start) && inside(start + (count - 1) * step)))) {
    fail("cannot take {} positions from {} on, along axis {} of {}", count, start, axis,
         to_string(x->shape()));
  }
  if (count <= 1) step = 1;
  return count == length && step == 1 ? x : add(SliceView(axis, start, count, step), {x});
}

Value* Builder::reverse(Value* x, Index axis) {
  const Index length = x->shape()[normalize_axis(axis, x->rank())];
  return slice(x, axis, length - 1, length, -1);
}

Value* Builder::broadcast(Value* x, const Shape& shape) {
  if (broadcast_shapes(x->shape(), shape) != shape) {
    fail("cannot broadcast {} to {}", to_string(x->shape()), to_string(shape));
  }
  return element_count(shape) == x->size() ? reshape(x, shape) : add(BroadcastView(shape), {x});
}

Value* Builder::concat(Values parts, Index axis) {
  // PyTorch lets a list of no elements join anything.
  Value* first = parts.front();
  std::erase_if(parts, [](const Value* part) { return part->shape() == Shape{0}; });
  if (parts.empty()) return first;
  first = parts.front();
  const Concat op(normalize_axis(axis, first->rank()));
  op.infer(Node{.inputs = parts}.operands());
  std::erase_if(parts, [&](const Value* part) { return part->shape()[op.axis] == 0; });
  if (parts.empty()) return first;
  return parts.size() == 1 ? parts.front() : add(op, parts);
}

Value* Builder::merge_axes(Value* x, Index first, Index last) {
  if (first < 0 || first > last || last > x->rank()) {
    fail("a tensor of {} has too few axes", to_string(x->shape()));
  }
  Shape shape = x->shape();
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + last),
               size_between(x->shape(), first, last));
  return reshape(x, shape);
}

Value* Builder::split_axis(Value* x, Index axis, const Shape& sizes) {
  Shape shape = x->shape();
  shape.insert(shape.erase(shape.begin() + normalize_axis(axis, x->rank())), sizes.begin(),
               sizes.end());
  return reshape(x, shape);
}

Value* Builder::spread(Value* list, Index axis, Index rank) {
  if (list == nullptr) return nullptr;
  if (list->size() == 1) return reshape(list, {});
  Shape shape(rank - normalize_axis(axis, rank), 1);
  shape.front() = list->size();
  return reshape(list, shape);
}

Value* Builder::pad(Value* x, Index axis, Index before, Index after, Value* fill) {
  axis = normalize_axis(axis, x->rank());
  const auto margin = [&](Index count) {
    Shape shape = x->shape();
    shape[axis] = std::max<Index>(count, 0);
    return broadcast(reshape(fill, {}), shape);
  };
  const Index length = x->shape()[axis] + before + after;
  return slice(concat({margin(before), x, margin(after)}, axis), axis, std::max<Index>(-before, 0),
               length);
}

Value* Builder::cast(Value* x, DType dtype) {
  if (x->dtype() == dtype) return x;
  const auto* narrowing = producer_as<Convert>(x);
  if (narrowing != nullptr && narrowing->is_lossless && is_float(dtype)) {
    return cast(x->producer->input(0), dtype);
  }
  if (x->constant || !is_kernel_float(dtype) ||
      !(is_kernel_float(x->dtype()) || x->dtype() == DType::u8)) {
    return add(Convert(dtype, false), {x});
  }
  Pointwise copy;
  copy.result = dtype;
  return add(copy, {x});
}

Value* Builder::unary(Value* x, Unary function) {
  Pointwise op;
  op.steps = {{.unary = function}};
  op.result = x->dtype();
  return add(op, {x});
}

Value* Builder::binary(BinaryKind function, Value* a, Value* b) {
  if (function == BinaryKind::add && adds_nothing(*b, *a)) return a;
  for (const bool swapped : {false, true}) {
    Value* x = swapped ? b : a;
    const std::optional<float> scalar = scalar_for(swapped ? *a : *b, *x);
    if (!scalar || a->dtype() != b->dtype()) continue;
    if (const auto alone = with_constant(function, *scalar, swapped)) return unary(x, *alone);
    if (function == BinaryKind::pow && !swapped && *scalar == 3) {
      return times(unary(x, {UnaryKind::square}), x);
    }
  }
  return exact_binary(function, a, b);
}

Value* Builder::exact_binary(BinaryKind function, Value* a, Value* b) {
  const bool is_choice = function == BinaryKind::keep_if || function == BinaryKind::keep_unless;
  if (a->dtype() != b->dtype() && !is_choice) {
    fail("it combines {} with {}; cast one to the other's type", to_string(a->dtype()),
         to_string(b->dtype()));
  }
  // Logic can join chains of floats, which hold 0 and 1 exactly.
  const bool is_logic =
      a->dtype() == DType::boolean && (compares(function) || is_choice ||
                                       function == BinaryKind::min || function == BinaryKind::max);
  if (!is_float(a->dtype()) && !is_logic) return add(IntegerArithmetic(function), {a, b});
  // The running value starts from the larger input, which is the one worth fusing with.
  const bool swapped = a->size() < b->size() || (a->constant && !b->constant);
  Pointwise op;
  op.steps = {{.operand = 1, .binary = function, .swapped = swapped}};
  op.result = compares(function) ? DType::boolean : a->dtype();
  return add(op, swapped ? Values{b, a} : Values{a, b});
}

Value* Builder::choose(Value* condition, Value* if_true, Value* if_false) {
  condition = cast(condition, DType::boolean);
  Value* kept = exact_binary(BinaryKind::keep_if, if_true, condition);
  Value* other = exact_binary(BinaryKind::keep_unless, if_false, condition);
  return exact_binary(kept->dtype() == DType::boolean ? BinaryKind::max : BinaryKind::add, kept,
                      other);
}

Value* Builder::gather(Value* x, Value* indices, Index axis) {
  if (indices->rank() != x->rank()) {
    fail("indices of {} do not fit data of {}", to_string(indices->shape()), to_string(x->shape()));
  }
  if (indices->dtype() != DType::i32) indices = cast(indices, DType::i64);
  return add(Gather(normalize_axis(axis, x->rank())), {x, indices});
}

Value* Builder::top_k(Value* x, Index axis, Index count, bool largest) {
  if (!is_float(x->dtype()) && size_of(x->dtype()) <= 2 && x->dtype() != DType::u8 &&
      x->dtype() != DType::boolean) {
    x = cast(x, DType::i32);
  }
  return add(Rank(normalize_axis(axis, x->rank()), count, largest), {x});
}

Value* Builder::along(Value* x, AxisFunction function, Index axis, float epsilon) {
  expect_float(Node{.inputs = {x}}.operands(), 0);
  AlongAxis op;
  op.function = function;
  op.axis = normalize_axis(axis, x->rank());
  op.epsilon = epsilon;
  return add(op, {x});
}

Value* Builder::matmul(Value* a, Value* b) {
  const Shape shape = MatMul().infer(Node{.inputs = {a, b}}.operands())->front().shape;
  if (a->rank() == 1) a = reshape(a, {1, a->size()});
  if (b->rank() == 1) b = reshape(b, {b->size(), 1});
  if (!b->constant || a->constant || !is_float(a->dtype()) ||
      size_between(b->shape(), 0, b->rank() - 2) != 1) {
    return reshape(add(MatMul(), {a, b}), shape);
  }
  Value* weights = transpose(merge_axes(b, 0, b->rank() - 1), {1, 0});
  return reshape(add(Linear(), {a, weights}), shape);
}

}  // namespace tercel
