// Quantised operators. The forms that real models use expand to Quantize and Dequantize around
// floating-point layers, which fusion then runs on integers. The other forms compute in floating
// point the values that integers would give.

#include <algorithm>
#include <cmath>

#include "ops/exact.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/layers.h"
#include "ops/onnx/narrowing.h"
#include "ops/onnx/table.h"
#include "ops/quantized.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

/// Rounds `steps`, adds the zero point (which may be null), saturates and narrows. A reader that
/// casts back to floats skips the narrowing, so a quantise and dequantise pair is one kernel.
Value* to_integers(Builder& b, Value* steps, Value* zero_point, DType dtype) {
  if (is_float(dtype)) fail("it cannot quantise to {}", to_string(dtype));
  Value* y = b.unary(steps, {UnaryKind::round});
  if (zero_point != nullptr) y = b.plus(y, b.cast(zero_point, y->dtype()));
  const std::vector<float> range = range_of(dtype).to_vector<float>();
  return b.add(Convert(dtype, true), {b.unary(y, {UnaryKind::clip, range[0], range[1]})});
}

/// x - zero_point, in floats.
Value* to_steps(Builder& b, Value* x, Value* zero_point, DType dtype) {
  x = b.cast(x, dtype);
  return zero_point != nullptr ? b.minus(x, b.cast(zero_point, dtype)) : x;
}

bool is_byte(DType dtype) { return dtype == DType::u8 || dtype == DType::i8; }
bool is_known(const Value* optional) { return optional == nullptr || optional->constant; }

/// The bytes of an 8-bit type, taken as whole numbers.
Grid whole_numbers(DType dtype) { return {1, dtype == DType::i8 ? 128 : 0}; }

/// Nothing unless one known scale and zero point serve a whole tensor of 8 bits.
std::optional<Grid> grid_of(const Value* scale, const Value* zero_point, DType dtype) {
  const auto is_single = [](const Value* x) { return x->constant && x->size() == 1; };
  if (!is_byte(dtype) || !is_single(scale) || scale->dtype() != DType::f32) return std::nullopt;
  if (zero_point != nullptr && (!is_single(zero_point) || zero_point->dtype() != dtype)) {
    return std::nullopt;
  }
  Grid grid = whole_numbers(dtype);
  grid.scale = static_cast<float>(real_scalar(scale->constant));
  if (zero_point != nullptr) grid.zero += static_cast<int>(integer_scalar(zero_point->constant));
  return std::isnormal(grid.scale) && grid.scale > 0 ? std::optional(grid) : std::nullopt;
}

// Between signed and unsigned bytes. Lowering cancels each such step against the next.

Value* as_unsigned(Builder& b, Value* x) {
  if (x->dtype() == DType::u8) return x;
  return b.add(Quantize(whole_numbers(DType::i8)), {b.cast(x, DType::f32)});
}

Value* from_unsigned(Builder& b, Value* x, DType dtype) {
  if (dtype == DType::u8) return x;
  return b.add(Convert(dtype, true), {b.add(Dequantize(whole_numbers(dtype)), {x})});
}

/// Dequantises a constant in one pass. Step by step, a large layer's weights would take seconds.
/// `block` is zero unless there is a scale for each block of that many along the axis.
Tensor dequantize_weights(const Tensor& x, const Tensor& scale, const Tensor& zero_point,
                          Index axis, Index block) {
  const std::vector<float> scales = scale.to_vector<float>();
  const std::vector<float> zeros = zero_point.to_vector<float>();
  const Lines lines = scale.size() == 1 ? Lines({1, x.size()}, 0) : Lines(x.shape(), axis);
  const bool has_blocks = block > 0 && scale.size() > 1;
  const Index blocks = has_blocks ? (lines.length - 1) / block + 1 : 0;
  Tensor y =
      x.dtype() == DType::f32 ? Tensor::from(x.shape(), x.to_vector<float>()) : x.cast(DType::f32);
  float* value = y.mutable_values<float>().data();
  for (Index outer = 0; outer < lines.outer; ++outer) {
    for (Index i = 0; i < lines.length; ++i) {
      const Index first = has_blocks ? (outer * blocks + i / block) * lines.inner : i;
      for (Index j = 0; j < lines.inner; ++j, ++value) {
        const Index which = has_blocks ? first + j : first;
        *value = (*value - zeros[which]) * scales[which];
      }
    }
  }
  return y;
}

/// How scales and zero points are laid over a tensor: one for all, a list along an axis, or one
/// for each block of positions along an axis.
struct Granularity {
  Index axis;
  Index block;

  explicit Granularity(Attributes& a)
      : axis(a.integer("axis", 1)), block(a.integer("block_size", 0)) {}

  /// Fails unless the scale and the zero point, inputs 1 and 2, fit input 0.
  void check(const Inputs& in) const {
    for (const Value* parameter : {in[1], in.optional(2)}) {
      if (parameter == nullptr || parameter->size() == 1) continue;
      Shape fitting = in[0]->shape();
      Index& length = fitting[normalize_axis(axis, in[0]->rank())];
      if (block > 0) length = length / block + (length % block != 0 ? 1 : 0);
      if (block > 0 ? parameter->shape() == fitting : parameter->size() == length) continue;
      fail("scales or zero points of {} do not fit axis {} of {}", to_string(parameter->shape()),
           axis, to_string(in[0]->shape()));
    }
  }

  Value* lay_over(Builder& b, Value* parameter, const Value& x) const {
    if (parameter == nullptr) return nullptr;
    if (block <= 0 || parameter->size() == 1) return b.spread(parameter, axis, x.rank());
    const Index along = normalize_axis(axis, x.rank());
    std::vector<Index> blocks = first_indices(x.shape()[along]);
    for (Index& position : blocks) position /= block;
    return call(b, "Gather", {parameter, b.constant(Tensor::from({std::ssize(blocks)}, blocks))},
                {{"axis", along}});
  }
};

struct QuantizeLinear final : Composite {
  Granularity granularity;
  const NarrowType* narrow_target;
  std::optional<DType> target;
  std::optional<DType> precision;
  bool saturates;

  explicit QuantizeLinear(Attributes& a)
      : granularity(a),
        narrow_target(NarrowType::numbered(a.integer("output_dtype", 0))),
        target(narrow_target != nullptr ? narrow_target->wide() : a.dtype("output_dtype")),
        precision(a.dtype("precision")),
        saturates(a.flag("saturate", true)) {}

  Value* steps_of(Builder& b, const Inputs& in) const {
    const DType work = precision.value_or(DType::f32);
    Value* scale = granularity.lay_over(b, b.cast(in[1], work), *in[0]);
    return b.cast(b.exact_binary(BinaryKind::divide, b.cast(in[0], work), scale), DType::f32);
  }

  Value* to_narrow(Builder& b, const Inputs& in, const NarrowType& type) const {
    Value* y = steps_of(b, in);
    if (type.is_integer()) y = b.unary(y, {UnaryKind::round});
    if (in.has(2)) y = b.plus(y, granularity.lay_over(b, b.cast(in[2], DType::f32), *in[0]));
    y = b.broadcast(y, in[0]->shape());
    if (!type.is_integer()) return cast_to_narrow(b, y, type, saturates);
    y = b.unary(y, {UnaryKind::clip, type.lowest, type.highest});
    return held_for(b, b.add(Convert(type.wide(), true), {y}), type);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    granularity.check(in);
    const NarrowType* narrow = narrow_type_of(in.optional(2));
    if (narrow == nullptr) narrow = narrow_target;
    if (narrow != nullptr) return {to_narrow(b, in, *narrow)};
    const DType work = precision.value_or(DType::f32);
    const DType dtype = in.has(2) ? in[2]->dtype() : target.value_or(DType::u8);
    if (target && dtype != *target) fail("'output_dtype' is not the type of its zero point");
    // Shape rules see no contents, and so only the type that holds a narrow float.
    if (dtype == DType::f32 && !in[2]->constant && b.origin().outputs.empty())
      return {steps_of(b, in)};
    if (const auto grid = grid_of(in[1], in.optional(2), dtype); grid && work == DType::f32) {
      return {from_unsigned(b, b.add(Quantize(*grid), {b.cast(in[0], work)}), dtype)};
    }
    Value* zero_point = granularity.lay_over(b, in.optional(2), *in[0]);
    Value* y = to_integers(b, steps_of(b, in), zero_point, dtype);
    return {b.broadcast(y, in[0]->shape())};
  }
};

struct DequantizeLinear final : Composite {
  Granularity granularity;
  std::optional<DType> target;

  explicit DequantizeLinear(Attributes& a) : granularity(a), target(a.dtype("output_dtype")) {}

  Value* in_floats(Builder& b, Value* x, Value* scale, Value* zero_point) const {
    if (x->constant && (is_byte(x->dtype()) || x->dtype() == DType::f32) && scale->constant &&
        (zero_point == nullptr || (zero_point->constant && zero_point->size() == scale->size()))) {
      const Tensor zeros = zero_point != nullptr ? zero_point->constant : Tensor(*scale->type);
      return b.constant(dequantize_weights(x->constant, scale->constant, zeros, granularity.axis,
                                           granularity.block));
    }
    if (const auto grid = grid_of(scale, zero_point, x->dtype())) {
      return b.add(Dequantize(*grid), {as_unsigned(b, x)});
    }
    Value* steps = to_steps(b, x, granularity.lay_over(b, zero_point, *x), DType::f32);
    return b.broadcast(b.times(steps, granularity.lay_over(b, b.cast(scale, DType::f32), *x)),
                       x->shape());
  }

  Values expand(Builder& b, const Inputs& in) const override {
    granularity.check(in);
    Value* scale = in.floating(1);
    return {b.cast(in_floats(b, forget_narrowness(b, in[0]), scale, in.optional(2)),
                   target.value_or(scale->dtype()))};
  }
};

struct DynamicQuantizeLinear final : Composite {
  Values expand(Builder& b, const Inputs& in) const override {
    Shape one_row = in[0]->shape();
    one_row.insert(one_row.begin(), 1);
    Value* grid = b.add(FitGrid(), {b.reshape(in[0], one_row)});
    Value* scale = b.reshape(b.slice(grid, 1, 0, 1), {});
    Value* zero_point = b.add(Convert(DType::u8, true), {b.reshape(b.slice(grid, 1, 1, 1), {})});
    Value* steps = b.exact_binary(BinaryKind::divide, b.cast(in[0], DType::f32), scale);
    return {to_integers(b, steps, zero_point, DType::u8), b.cast(scale, in[0]->dtype()),
            zero_point};
  }
};

/// ConvInteger, MatMulInteger, QLinearConv and QLinearMatMul.
struct IntegerProduct final : Composite {
  bool requantizes;
  std::optional<Conv> conv;

  explicit IntegerProduct(Attributes& a) : requantizes(a.source().op_type.starts_with("QLinear")) {
    if (a.is("ConvInteger") || a.is("QLinearConv")) conv = read_conv(a);
  }

  /// Whether the sums are wanted only as floats, so that FP32 kernels may make them.
  bool may_round(const Node& node) const {
    const auto takes_floats = [](const Node* reader) {
      return reader->source.op_type == "Cast" && reader->output()->type &&
             is_float(reader->output()->dtype());
    };
    return !node.outputs.empty() &&
           (requantizes || (!node.output()->is_output() &&
                            std::ranges::all_of(node.output()->readers, takes_floats)));
  }

  Value* multiply(Builder& b, Value* x, Value* weights) const {
    return conv ? b.add(*conv, {x, weights}) : b.matmul(x, weights);
  }

  /// Whether it multiplies a tensor, quantised as a whole, by known filters.
  bool is_layer(const Builder& b, const Inputs& in) const {
    for (std::size_t i = 1; i < in.size(); ++i) {
      if (!is_known(in.optional(i))) return false;
    }
    const Value* weights = in[requantizes ? 3 : 1];
    return may_round(b.origin()) && !in[0]->constant && is_byte(in[0]->dtype()) &&
           weights->rank() == (conv ? 4 : 2) && (!in.has(2) || in[2]->size() == 1) &&
           (!requantizes || (in[1]->dtype() == DType::f32 && in[6]->size() == 1));
  }

  Value* requantizing_layer(Builder& b, const Inputs& in) const {
    Value* x = call(b, "DequantizeLinear", {in[0], in[1], in[2]});
    Value* weights = call(b, "DequantizeLinear", {in[3], in[4], in[5]}, {{"axis", conv ? 0 : 1}});
    Value* y = multiply(b, x, weights);
    if (in.has(8)) {
      Value* bias = b.times(b.cast(in[8], DType::f32), b.times(in[4], in[1]));
      y = b.plus(y, b.spread(bias, 1, y->rank()));
    }
    return call(b, "QuantizeLinear", {y, in[6], in[7]});
  }

  Value* summing_layer(Builder& b, const Inputs& in) const {
    Value* x = call(b, "DequantizeLinear", {in[0], b.filled(1, DType::f32), in.optional(2)});
    Value* weights = b.cast(in[1], DType::f32);
    if (in.has(3)) {
      weights =
          b.minus(weights, b.spread(b.cast(in[3], DType::f32), conv ? 0 : 1, weights->rank()));
    }
    Value* sums = multiply(b, x, weights);
    return b.add(Convert(DType::i32, true), {b.unary(sums, {UnaryKind::round})});
  }

  Values expand(Builder& b, const Inputs& in) const override {
    if (is_layer(b, in)) return {requantizes ? requantizing_layer(b, in) : summing_layer(b, in)};
    const DType work = may_round(b.origin()) ? DType::f32 : DType::f64;
    Value* x = in.ranked(0, 1);
    Value* weights = in.ranked(requantizes ? 3 : 1, 1);
    const auto along = [&](Value* list, Index axis, const Value* over) {
      if (list == nullptr) return list;
      return b.cast(list->rank() > 1 ? list : b.spread(list, axis, over->rank()), work);
    };
    // Scaled by a power of two, which is exact, the sums fit FP16 storage too.
    constexpr float unit = 256;
    const auto steps = [&](Value* value, std::size_t zero_point, Index axis) {
      return b.affine(to_steps(b, value, along(in.optional(zero_point), axis, value), work),
                      1 / unit);
    };
    Value* left = steps(x, 2, -2);
    Value* right = steps(weights, requantizes ? 5 : 3, conv ? 0 : -1);
    Value* sums = multiply(b, left, right);
    // A division, since fusion would fold a product back into the weights.
    sums = b.exact_binary(BinaryKind::divide, sums, b.filled(1 / (unit * unit), work));
    sums = b.unary(sums, {UnaryKind::round});
    if (!requantizes) return {b.add(Convert(DType::i32, true), {sums})};

    const Index channels = conv ? 1 : -1;
    sums = b.plus(sums, along(in.optional(8), channels, sums));
    Value* scale = b.over(b.times(along(in[1], -2, sums), along(in[4], channels, sums)),
                          along(in[6], -2, sums));
    return {to_integers(b, b.times(sums, scale), along(in[7], -2, sums), in[7]->dtype())};
  }
};

}  // namespace

Definitions quantization_operators() {
  constexpr std::string_view between = "between other quantised operators";
  constexpr std::string_view then_cast = "if the result is cast to floating point";
  return {
      {"ConvInteger", bind<IntegerProduct>, then_cast},
      {"DequantizeLinear", bind<DequantizeLinear>, between},
      {"DynamicQuantizeLinear", bind<DynamicQuantizeLinear>, between},
      {"MatMulInteger", bind<IntegerProduct>, then_cast},
      {"QLinearConv", bind<IntegerProduct>, between},
      {"QLinearMatMul", bind<IntegerProduct>, between},
      {"QuantizeLinear", bind<QuantizeLinear>, between},
  };
}

}  // namespace tercel::onnx
