// Quantised operators. They compute in floating point the values that integers would give.

#include <algorithm>

#include "ops/exact.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/layers.h"
#include "ops/onnx/table.h"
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

/// How scales and zero points are laid over a tensor: one for all, a list along an axis, or one
/// for each block of positions along an axis.
struct Granularity {
  Index axis;
  Index block;

  explicit Granularity(Attributes& a)
      : axis(a.integer("axis", 1)), block(a.integer("block_size", 0)) {}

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
  std::optional<DType> target;
  std::optional<DType> precision;

  explicit QuantizeLinear(Attributes& a)
      : granularity(a), target(a.dtype("output_dtype")), precision(a.dtype("precision")) {
    a.ignore({"saturate"});  // It concerns only floats of 8 bits.
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const DType work = precision.value_or(DType::f32);
    Value* scale = granularity.lay_over(b, b.cast(in[1], work), *in[0]);
    Value* steps = b.exact_binary(BinaryKind::divide, b.cast(in[0], work), scale);
    Value* y =
        to_integers(b, b.cast(steps, DType::f32), granularity.lay_over(b, in.optional(2), *in[0]),
                    in.has(2) ? in[2]->dtype() : target.value_or(DType::u8));
    return {b.broadcast(y, in[0]->shape())};
  }
};

struct DequantizeLinear final : Composite {
  Granularity granularity;
  std::optional<DType> target;

  explicit DequantizeLinear(Attributes& a) : granularity(a), target(a.dtype("output_dtype")) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* steps = to_steps(b, in[0], granularity.lay_over(b, in.optional(2), *in[0]), DType::f32);
    Value* y = b.times(steps, granularity.lay_over(b, b.cast(in[1], DType::f32), *in[0]));
    return {b.cast(b.broadcast(y, in[0]->shape()), target.value_or(in[1]->dtype()))};
  }
};

struct DynamicQuantizeLinear final : Composite {
  Values expand(Builder& b, const Inputs& in) const override {
    const auto extreme = [&](const char* reduction, BinaryKind kind) {
      // An axis at a time, which suits whatever order the elements are stored in.
      Value* y = in[0];
      for (Index axis = y->rank() - 1; axis >= 0; --axis)
        y = call(b, reduction, {y}, {{"axes", axis}});
      return b.binary(kind, b.reshape(y, {}), b.filled(0, y->dtype()));
    };
    const auto divide = [&](Value* x, Value* y) {
      return b.exact_binary(BinaryKind::divide, x, y);
    };
    Value* low = extreme("ReduceMin", BinaryKind::min);
    Value* span = b.minus(extreme("ReduceMax", BinaryKind::max), low);
    Value* scale = divide(span, b.filled(255, span->dtype()));
    // A tensor of zeros gets a scale of one.
    Value* is_spread = b.unary(b.affine(span, 0x1p126F), {UnaryKind::clip, 0, 1});
    scale = b.plus(scale, b.affine(is_spread, -1, 1));
    Value* zero_point = to_integers(b, divide(b.affine(low, -1), scale), nullptr, DType::u8);
    return {to_integers(b, divide(in[0], scale), zero_point, DType::u8), scale, zero_point};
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
           (requantizes || (node.output()->output_uses == 0 &&
                            std::ranges::all_of(node.output()->readers, takes_floats)));
  }

  Values expand(Builder& b, const Inputs& in) const override {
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
    Value* sums = conv ? b.add(*conv, {left, right}) : b.matmul(left, right);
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
  constexpr std::string_view in_floats = "in floating point, between other quantised operators";
  constexpr std::string_view then_cast = "in floating point, if the result is cast to that";
  return {
      {"ConvInteger", bind<IntegerProduct>, then_cast},
      {"DequantizeLinear", bind<DequantizeLinear>, in_floats},
      {"DynamicQuantizeLinear", bind<DynamicQuantizeLinear>, in_floats},
      {"MatMulInteger", bind<IntegerProduct>, then_cast},
      {"QLinearConv", bind<IntegerProduct>, in_floats},
      {"QLinearMatMul", bind<IntegerProduct>, in_floats},
      {"QuantizeLinear", bind<QuantizeLinear>, in_floats},
  };
}

}  // namespace tercel::onnx
