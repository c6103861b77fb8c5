// The definitions of the element-wise functions, in double precision.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/text.h"
#include "ops/pointwise.h"

namespace tercel {
namespace {

/// `x` is the argument, and `a` and `b` are Unary's alpha and beta. A binary function is of x and
/// a.
struct Meaning {
  const char* name;
  double (*of)(double x, double a, double b);
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): the first argument is a name.
#define TERCEL_DEFINE(name, formula)                                                        \
  case name:                                                                                \
    return {                                                                                \
      #name, [](double x, [[maybe_unused]] double a, [[maybe_unused]] double b) -> double { \
        return formula;                                                                     \
      }                                                                                     \
    }

/// Unlike std::clamp, this allows crossed bounds: the upper one wins, as ONNX says.
double clipped(double x, double low, double high) { return std::min(std::max(x, low), high); }
double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double smooth_ramp(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double floored_remainder(double x, double divisor) {
  const double rest = std::fmod(x, divisor);
  if (rest == 0) return std::copysign(rest, divisor);
  return (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

Meaning meaning_of(UnaryKind kind) {
  using enum UnaryKind;
  using std::numbers::pi, std::numbers::sqrt2;
  switch (kind) {
    TERCEL_DEFINE(identity, x);
    TERCEL_DEFINE(clip, clipped(x, a, b));
    TERCEL_DEFINE(leaky_relu, x < 0 ? a * x : x);
    TERCEL_DEFINE(affine, a * x + b);
    TERCEL_DEFINE(sigmoid, logistic(x));
    TERCEL_DEFINE(silu, x * logistic(x));
    TERCEL_DEFINE(hard_sigmoid, clipped(a * x + b, 0, 1));
    TERCEL_DEFINE(hard_swish, x * clipped(a * x + b, 0, 1));
    TERCEL_DEFINE(gelu, x * (1 + std::erf(x / sqrt2)) / 2);
    TERCEL_DEFINE(gelu_tanh,
                  x * (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x))) / 2);
    TERCEL_DEFINE(mish, x * std::tanh(smooth_ramp(x)));
    TERCEL_DEFINE(elu, x < 0 ? a * std::expm1(x) : x);
    TERCEL_DEFINE(softplus, smooth_ramp(x));
    TERCEL_DEFINE(reciprocal, 1 / x);
    TERCEL_DEFINE(square, x * x);
    TERCEL_DEFINE(round, std::nearbyint(x));  // Ties go to the even integer.
    TERCEL_DEFINE(truncate, std::trunc(x));
    TERCEL_DEFINE(sign, x > 0 ? 1 : (x < 0 ? -1 : x));
    TERCEL_DEFINE(non_zero, x != 0);
    TERCEL_DEFINE(abs, std::abs(x));
    TERCEL_DEFINE(floor, std::floor(x));
    TERCEL_DEFINE(sqrt, std::sqrt(x));
    TERCEL_DEFINE(exp, std::exp(x));
    TERCEL_DEFINE(expm1, std::expm1(x));
    TERCEL_DEFINE(log, std::log(x));
    TERCEL_DEFINE(log1p, std::log1p(x));
    TERCEL_DEFINE(erf, std::erf(x));
    TERCEL_DEFINE(sin, std::sin(x));
    TERCEL_DEFINE(cos, std::cos(x));
    TERCEL_DEFINE(tan, std::tan(x));
    TERCEL_DEFINE(asin, std::asin(x));
    TERCEL_DEFINE(acos, std::acos(x));
    TERCEL_DEFINE(atan, std::atan(x));
    TERCEL_DEFINE(sinh, std::sinh(x));
    TERCEL_DEFINE(cosh, std::cosh(x));
    TERCEL_DEFINE(tanh, std::tanh(x));
    TERCEL_DEFINE(asinh, std::asinh(x));
    TERCEL_DEFINE(acosh, std::acosh(x));
    TERCEL_DEFINE(atanh, std::atanh(x));
  }
  __builtin_unreachable();
}

Meaning meaning_of(BinaryKind kind) {
  using enum BinaryKind;
  switch (kind) {
    TERCEL_DEFINE(add, x + a);
    TERCEL_DEFINE(subtract, x - a);
    TERCEL_DEFINE(multiply, x * a);
    TERCEL_DEFINE(divide, x / a);
    TERCEL_DEFINE(min, std::isnan(a) ? a : std::min(x, a));
    TERCEL_DEFINE(max, std::isnan(a) ? a : std::max(x, a));
    TERCEL_DEFINE(pow, std::pow(x, a));
    TERCEL_DEFINE(prelu, x < 0 ? x * a : x);
    TERCEL_DEFINE(remainder, std::fmod(x, a));
    TERCEL_DEFINE(modulo, floored_remainder(x, a));
    // Adding -0 changes nothing, not even another zero. So these two sum to a choice.
    TERCEL_DEFINE(keep_if, a != 0 ? x : -0.0);
    TERCEL_DEFINE(keep_unless, a == 0 ? x : -0.0);
    TERCEL_DEFINE(less, x < a);
    TERCEL_DEFINE(less_or_equal, x <= a);
    TERCEL_DEFINE(equal, x == a);
    TERCEL_DEFINE(not_equal, x != a);
  }
  __builtin_unreachable();
}

#undef TERCEL_DEFINE

}  // namespace

double apply(const Unary& function, double x) {
  return meaning_of(function.kind).of(x, function.alpha, function.beta);
}

double apply(BinaryKind function, double a, double b) { return meaning_of(function).of(a, b, 0); }

std::string to_string(const Unary& function) {
  const char* name = meaning_of(function.kind).name;
  const bool is_plain = function.alpha == 0 && function.beta == 0;
  return is_plain ? name : text("{}({}, {})", name, function.alpha, function.beta);
}

std::string to_string(BinaryKind function) { return meaning_of(function).name; }

std::string to_string(const Epilogue& epilogue) {
  const auto residual = [&](Residual place) {
    return epilogue.residual == place ? ", residual" : "";
  };
  const bool activates = epilogue.activation.kind != UnaryKind::identity;
  return text("{}{}{}", residual(Residual::before_activation),
              activates ? ", " + to_string(epilogue.activation) : "",
              residual(Residual::after_activation));
}

}  // namespace tercel
