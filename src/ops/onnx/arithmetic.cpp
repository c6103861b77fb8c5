// Element-wise arithmetic, activations and casts.

#include <cmath>
#include <limits>

#include "ops/exact.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/narrowing.h"
#include "ops/onnx/rounding.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

struct Binary final : Composite {
  BinaryKind function;
  std::optional<Index> axis;  ///< Before opset 7: where the second input's axes start.

  Binary(Attributes& a, BinaryKind kind) : function(kind) {
    if (a.flag("broadcast") && a.has("axis")) axis = a.integer("axis");
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* right = in[1];
    if (axis) {
      Shape shape = right->shape();
      shape.resize(in[0]->rank() - normalize_axis(*axis, in[0]->rank()), 1);
      right = b.reshape(right, shape);
    }
    // Times a reciprocal, 6 / 3 may come out just under 2.
    if (is_rounded_soon(b.origin())) return {b.exact_binary(function, in[0], right)};
    return {b.binary(function, in[0], right)};
  }
};

/// Unlike the others, its two inputs may differ in type.
struct Pow final : Composite {
  Values expand(Builder& b, const Inputs& in) const override {
    const DType result = in[0]->dtype();
    const DType exponent = in[1]->dtype();
    DType work = result;
    if (is_float(exponent) && !is_float(result)) work = DType::f64;
    // As a 16-bit float, an odd exponent could turn even.
    if (exponent != result && is_float(result) && size_of(result) == 2) work = DType::f32;
    return {b.cast(b.binary(BinaryKind::pow, b.cast(in[0], work), b.cast(in[1], work)), result)};
  }
};

struct Mod final : Composite {
  BinaryKind function;

  explicit Mod(Attributes& a)
      : function(a.flag("fmod") ? BinaryKind::remainder : BinaryKind::modulo) {}

  Values expand(Builder& b, const Inputs& in) const override {
    return {b.exact_binary(function, in[0], in[1])};
  }
};

struct PRelu final : Composite {
  bool slopes_are_channels;

  explicit PRelu(Attributes& a) : slopes_are_channels(a.opset() < 7) {}

  Values expand(Builder& b, const Inputs& in) const override {
    const bool spreads = slopes_are_channels && in[1]->rank() == 1 && in[0]->rank() > 2;
    return {
        b.binary(BinaryKind::prelu, in[0], spreads ? b.spread(in[1], 1, in[0]->rank()) : in[1])};
  }
};

/// Sum, Mean, Min and Max, of any number of inputs.
struct Variadic final : Composite {
  BinaryKind function;
  bool averages;

  Variadic(Attributes& a, BinaryKind kind) : function(kind), averages(a.is("Mean")) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* y = in[0];
    for (std::size_t i = 1; i < in.size(); ++i) y = b.binary(function, y, in[i]);
    return {averages ? b.over(y, b.filled(static_cast<double>(in.size()), y->dtype())) : y};
  }
};

/// An operator that is one of the functions that kernels have.
struct Activation final : Composite {
  Unary function;

  Activation(Attributes& a, UnaryKind kind) : function{kind} {
    using enum UnaryKind;
    if (kind == leaky_relu) function.alpha = a.real("alpha", 0.01F);
    if (kind == elu) function.alpha = a.real("alpha", 1);
    if (kind == hard_sigmoid) function = {kind, a.real("alpha", 0.2F), a.real("beta", 0.5F)};
    if (kind == hard_swish) function = {kind, 1.0F / 6, 0.5F};
    if (kind == affine) function = {kind, a.real("alpha", 1), a.real("beta", 0)};
    if (kind == gelu && a.choice("approximate", {"none", "tanh"}) == "tanh") function = {gelu_tanh};
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const bool rounds = function.kind == UnaryKind::floor || function.kind == UnaryKind::round;
    if (rounds && !is_float(in[0]->dtype())) return {in[0]};
    const bool takes_integers = function.kind == UnaryKind::erf || function.kind == UnaryKind::sign;
    return {b.unary(takes_integers ? in[0] : in.floating(0), function)};
  }
};

Value* negative(Builder& b, Value* x) { return b.times(x, b.filled(-1, x->dtype())); }

Value* relu(Builder& b, Value* x) { return b.binary(BinaryKind::max, x, b.filled(0, x->dtype())); }

Value* absolute(Builder& b, Value* x) {
  if (is_float(x->dtype())) return b.unary(x, {UnaryKind::abs});
  if (reals(range_of(x->dtype())).front() == 0) return x;
  return b.binary(BinaryKind::max, x, negative(b, x));
}

Value* ceiling(Builder& b, Value* x) {
  return is_float(x->dtype()) ? negative(b, b.unary(negative(b, x), {UnaryKind::floor})) : x;
}

Value* softsign(Builder& b, Value* x) { return b.over(x, b.affine(absolute(b, x), 1, 1)); }

/// An operator of one input and no attributes.
struct Formula final : Composite {
  Value* (*formula)(Builder&, Value*);

  explicit Formula(Value* (*function)(Builder&, Value*)) : formula(function) {}
  Values expand(Builder& b, const Inputs& in) const override { return {formula(b, in[0])}; }
};

struct Selu final : Composite {
  float alpha;
  float gamma;

  explicit Selu(Attributes& a)
      : alpha(a.real("alpha", 1.67326319F)), gamma(a.real("gamma", 1.05070102F)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    return {b.affine(b.unary(in.floating(0), {UnaryKind::elu, alpha}), gamma)};
  }
};

struct Celu final : Composite {
  float alpha;

  explicit Celu(Attributes& a) : alpha(a.real("alpha", 1)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* below = b.over(b.unary(in.floating(0), {UnaryKind::clip, -infinity, 0}),
                          b.filled(alpha, in[0]->dtype()));
    Value* curve = b.affine(b.unary(below, {UnaryKind::exp}), alpha, -alpha);
    return {b.plus(curve, relu(b, in[0]))};
  }
};

/// Swish, and SwiGLU, which multiplies that by a second input.
struct Swish final : Composite {
  float alpha;

  explicit Swish(Attributes& a) : alpha(a.real("alpha", 1)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* gate = b.unary(b.affine(in.floating(0), alpha), {UnaryKind::sigmoid});
    return {b.times(b.times(in[0], gate), in.optional(1))};
  }
};

struct Clip final : Composite {
  Tensor stated_low;
  Tensor stated_high;

  explicit Clip(Attributes& a) : stated_low(a.tensor("min")), stated_high(a.tensor("max")) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in[0];
    const auto bound = [&](std::size_t input, const Tensor& stated) -> Value* {
      if (!in.has(input) && !stated) return nullptr;
      return b.reshape(b.cast(in.has(input) ? in[input] : b.constant(stated), x->dtype()), {});
    };
    Value* low = bound(1, stated_low);
    Value* high = bound(2, stated_high);
    if (low != nullptr && high != nullptr && low->constant && high->constant &&
        (x->dtype() == DType::f32 || x->dtype() == DType::f16)) {
      return {b.unary(x, {UnaryKind::clip, static_cast<float>(real_scalar(low->constant)),
                          static_cast<float>(real_scalar(high->constant))})};
    }
    if (low != nullptr) x = b.binary(BinaryKind::max, x, low);
    return {high != nullptr ? b.binary(BinaryKind::min, x, high) : x};
  }
};

/// Cast and CastLike.
struct Cast final : Composite {
  std::optional<DType> target;
  const NarrowType* narrow_target = nullptr;
  bool saturates;

  explicit Cast(Attributes& a) : saturates(a.flag("saturate", true)) {
    if (a.is("Cast")) narrow_target = NarrowType::numbered(a.integer("to"));
    if (a.is("Cast") && narrow_target == nullptr) target = dtype_numbered(a.integer("to"));
    a.ignore({"round_mode"});  // It concerns only FLOAT8E8M0.
  }

  bool reads_only_type(std::size_t input) const override { return input == 1; }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = forget_narrowness(b, in[0]);
    const NarrowType* narrow = in.has(1) ? narrow_type_of(in[1]) : narrow_target;
    if (narrow != nullptr) return {cast_to_narrow(b, x, *narrow, saturates)};
    return {b.cast(x, target ? *target : in[1]->dtype())};
  }
};

}  // namespace

Definitions arithmetic_operators() {
  using enum BinaryKind;
  using Kind = UnaryKind;
  return {
      {"Abs", bind<Formula, absolute>, always},
      {"Acos", bind<Activation, Kind::acos>, always},
      {"Acosh", bind<Activation, Kind::acosh>, always},
      {"Add", bind<Binary, add>, always},
      {"Asin", bind<Activation, Kind::asin>, always},
      {"Asinh", bind<Activation, Kind::asinh>, always},
      {"Atan", bind<Activation, Kind::atan>, always},
      {"Atanh", bind<Activation, Kind::atanh>, always},
      {"Cast", bind<Cast>, always},
      {"CastLike", bind<Cast>, always},
      {"Ceil", bind<Formula, ceiling>, always},
      {"Celu", bind<Celu>, always},
      {"Clip", bind<Clip>, always},
      {"Cos", bind<Activation, Kind::cos>, always},
      {"Cosh", bind<Activation, Kind::cosh>, always},
      {"Div", bind<Binary, divide>, always},
      {"Elu", bind<Activation, Kind::elu>, always},
      {"Erf", bind<Activation, Kind::erf>, always},
      {"Exp", bind<Activation, Kind::exp>, always},
      {"Expm1", bind<Activation, Kind::expm1>, always},
      {"Floor", bind<Activation, Kind::floor>, always},
      {"Gelu", bind<Activation, Kind::gelu>, always},
      {"HardSigmoid", bind<Activation, Kind::hard_sigmoid>, always},
      {"HardSwish", bind<Activation, Kind::hard_swish>, always},
      {"LeakyRelu", bind<Activation, Kind::leaky_relu>, always},
      {"Log", bind<Activation, Kind::log>, always},
      {"Log1p", bind<Activation, Kind::log1p>, always},
      {"Max", bind<Variadic, max>, always},
      {"Mean", bind<Variadic, add>, always},
      {"Min", bind<Variadic, min>, always},
      {"Mish", bind<Activation, Kind::mish>, always},
      {"Mod", bind<Mod>, always},
      {"Mul", bind<Binary, multiply>, always},
      {"Neg", bind<Formula, negative>, always},
      {"PRelu", bind<PRelu>, always},
      {"Pow", bind<Pow>, always},
      {"Reciprocal", bind<Activation, Kind::reciprocal>, always},
      {"Relu", bind<Formula, relu>, always},
      {"Round", bind<Activation, Kind::round>, always},
      {"Selu", bind<Selu>, always},
      {"Sigmoid", bind<Activation, Kind::sigmoid>, always},
      {"Sign", bind<Activation, Kind::sign>, always},
      {"Sin", bind<Activation, Kind::sin>, always},
      {"Sinh", bind<Activation, Kind::sinh>, always},
      {"Softplus", bind<Activation, Kind::softplus>, always},
      {"Softsign", bind<Formula, softsign>, always},
      {"Sqrt", bind<Activation, Kind::sqrt>, always},
      {"Sub", bind<Binary, subtract>, always},
      {"Sum", bind<Variadic, add>, always},
      {"SwiGLU", bind<Swish>, always},
      {"Swish", bind<Swish>, always},
      {"Tan", bind<Activation, Kind::tan>, always},
      {"Tanh", bind<Activation, Kind::tanh>, always},
  };
}

}  // namespace tercel::onnx
