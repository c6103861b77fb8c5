#pragma once

// The functions of ops/functions.h over a thread's registers. The choice of function is made once
// for the whole array.

#include <type_traits>
#include <utility>

#include "cuda/kernels/ptx.cuh"
#include "ops/functions.h"

namespace tercel::cuda {

template <int N, class Function>
__device__ void transform(float (&values)[N], Function function) {
#pragma unroll
  for (float& value : values) value = function(value);
}

__device__ inline float clip(float x, float low, float high) {
  return min_or_nan(max_or_nan(x, low), high);
}

__device__ inline float sigmoid(float x) { return quick_reciprocal(1 + quick_exp(-x)); }

/// tanh(softplus(x)) is n / (n + 2), where n = e^x (e^x + 2). Past 20 that is 1.
__device__ inline float mish(float x) {
  const float exponential = quick_exp(fminf(x, 20));
  const float n = exponential * (exponential + 2);
  return x * n * quick_reciprocal(n + 2);
}

/// An epilogue's activation, as exact as the half that will store it.
template <int N>
__device__ void activate_for_half(float (&values)[N], const Unary& function) {
  // The last branch takes what the others leave. `layer_accepts` lets no other function get here.
  static_assert(std::extent_v<decltype(epilogue_activations)> == 11,
                "give the new activation a branch");
  const UnaryKind kind = function.kind;
  const float alpha = function.alpha;
  const float beta = function.beta;
  if (kind == UnaryKind::identity) return;
  if (kind == UnaryKind::clip) {
    transform(values, [=](float x) { return max_or_nan(x, alpha); });
    if (beta < __builtin_huge_valf())
      transform(values, [=](float x) { return min_or_nan(x, beta); });
  } else if (kind == UnaryKind::leaky_relu) {
    transform(values, [=](float x) { return x < 0 ? alpha * x : x; });
  } else if (kind == UnaryKind::silu) {
    transform(values, [](float x) { return fmaf(x / 2, rough_tanh(x / 2), x / 2); });
  } else if (kind == UnaryKind::gelu || kind == UnaryKind::gelu_tanh) {
    // Both are x (1 + tanh p(x)) / 2 for an odd polynomial. The one fitted to erf errs by 3e-5.
    const bool fitted = kind == UnaryKind::gelu;
    const float first = fitted ? 0.79750788F : 0.79788456F;
    const float third = fitted ? 0.03700565F : 0.03567741F;
    const float fifth = fitted ? -0.00035151679F : 0;
    transform(values, [=](float x) {
      const float square = fminf(x * x, 50);
      return fmaf(x / 2, rough_tanh(x * (first + square * (third + square * fifth))), x / 2);
    });
  } else if (kind == UnaryKind::hard_swish || kind == UnaryKind::hard_sigmoid) {
    const float gated = kind == UnaryKind::hard_swish ? 1 : 0;
    transform(values,
              [=](float x) { return fmaf(gated, x, 1 - gated) * __saturatef(alpha * x + beta); });
  } else if (kind == UnaryKind::mish) {
    transform(values, [](float x) { return mish(x); });
  } else {
    const float scale = kind == UnaryKind::tanh ? 2 : 1;  // tanh x = 2 sigmoid 2x - 1
    transform(values, [=](float x) { return fmaf(scale, sigmoid(scale * x), 1 - scale); });
  }
}

__device__ inline float modulo(float x, float divisor) {
  const float rest = fmodf(x, divisor);
  if (rest == 0) return copysignf(rest, divisor);
  return (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

// Each function, as exact as a float. One that has no line here is a deleted function to call.
template <UnaryKind Kind>
__device__ float unary(float x, const Unary& f) = delete;
template <BinaryKind Kind>
__device__ float binary(float a, float b) = delete;

// NOLINTBEGIN(bugprone-macro-parentheses): the first arguments are names.
#define TERCEL_UNARY(kind, formula)                                                          \
  template <>                                                                                \
  __device__ inline float unary<UnaryKind::kind>(float x, [[maybe_unused]] const Unary& f) { \
    return formula;                                                                          \
  }
#define TERCEL_BINARY(kind, formula)                                   \
  template <>                                                          \
  __device__ inline float binary<BinaryKind::kind>(float a, float b) { \
    return formula;                                                    \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
TERCEL_UNARY(identity, x)
TERCEL_UNARY(clip, clip(x, f.alpha, f.beta))
TERCEL_UNARY(leaky_relu, x < 0 ? f.alpha * x : x)
TERCEL_UNARY(affine, f.alpha * x + f.beta)
TERCEL_UNARY(sigmoid, sigmoid(x))
TERCEL_UNARY(silu, x * sigmoid(x))
TERCEL_UNARY(hard_sigmoid, clip(f.alpha * x + f.beta, 0, 1))
TERCEL_UNARY(hard_swish, x * clip(f.alpha * x + f.beta, 0, 1))
TERCEL_UNARY(gelu, x / 2 * (1 + erff(x * 0.70710678F)))
TERCEL_UNARY(gelu_tanh, x * sigmoid(1.59576912F * (x + 0.044715F * x * x * x)))
TERCEL_UNARY(mish, mish(x))
TERCEL_UNARY(elu, x < 0 ? f.alpha * expm1f(x) : x)
TERCEL_UNARY(softplus, fmaxf(x, 0) + log1pf(expf(-fabsf(x))))
TERCEL_UNARY(reciprocal, 1 / x)
TERCEL_UNARY(square, x * x)
TERCEL_UNARY(abs, fabsf(x))
TERCEL_UNARY(round, rintf(x))
TERCEL_UNARY(truncate, truncf(x))
TERCEL_UNARY(sign, fabsf(x) > 0 ? copysignf(1, x) : x)
TERCEL_UNARY(non_zero, x != 0 ? 1 : 0)
TERCEL_UNARY(floor, floorf(x))
TERCEL_UNARY(sqrt, sqrtf(x))
TERCEL_UNARY(exp, expf(x))
TERCEL_UNARY(expm1, expm1f(x))
TERCEL_UNARY(log, logf(x))
TERCEL_UNARY(log1p, log1pf(x))
TERCEL_UNARY(erf, erff(x))
TERCEL_UNARY(sin, sinf(x))
TERCEL_UNARY(cos, cosf(x))
TERCEL_UNARY(tan, tanf(x))
TERCEL_UNARY(asin, asinf(x))
TERCEL_UNARY(acos, acosf(x))
TERCEL_UNARY(atan, atanf(x))
TERCEL_UNARY(sinh, sinhf(x))
TERCEL_UNARY(cosh, coshf(x))
TERCEL_UNARY(tanh, tanhf(x))
TERCEL_UNARY(asinh, asinhf(x))
TERCEL_UNARY(acosh, acoshf(x))
TERCEL_UNARY(atanh, atanhf(x))

TERCEL_BINARY(add, a + b)
TERCEL_BINARY(subtract, a - b)
TERCEL_BINARY(multiply, a * b)
TERCEL_BINARY(divide, a / b)
TERCEL_BINARY(min, min_or_nan(a, b))
TERCEL_BINARY(max, max_or_nan(a, b))
TERCEL_BINARY(pow, powf(a, b))
TERCEL_BINARY(prelu, a < 0 ? a * b : a)
TERCEL_BINARY(remainder, fmodf(a, b))
TERCEL_BINARY(modulo, modulo(a, b))
TERCEL_BINARY(keep_if, b != 0 ? a : -0.0F)
TERCEL_BINARY(keep_unless, b == 0 ? a : -0.0F)
TERCEL_BINARY(less, a < b)
TERCEL_BINARY(less_or_equal, a <= b)
TERCEL_BINARY(equal, a == b)
TERCEL_BINARY(not_equal, a != b)
// clang-format on

#undef TERCEL_UNARY
#undef TERCEL_BINARY

template <int... Kinds>
__device__ float any_unary(float x, const Unary& f, std::integer_sequence<int, Kinds...> /*all*/) {
  ((static_cast<int>(f.kind) == Kinds && (x = unary<static_cast<UnaryKind>(Kinds)>(x, f), true)) ||
   ...);
  return x;
}

template <int... Kinds>
__device__ float any_binary(BinaryKind kind, float a, float b,
                            std::integer_sequence<int, Kinds...> /*all*/) {
  ((static_cast<int>(kind) == Kinds && (a = binary<static_cast<BinaryKind>(Kinds)>(a, b), true)) ||
   ...);
  return a;
}

/// Any function of one value. A call costs time, but most are too long to repeat for each register.
inline __device__ __noinline__ float apply_rare(Unary function, float x) {
  return any_unary(x, function, std::make_integer_sequence<int, unary_kinds>());
}

inline __device__ __noinline__ float apply_rare(BinaryKind function, float a, float b) {
  return any_binary(function, a, b, std::make_integer_sequence<int, binary_kinds>());
}

/// Applies `function` in line if it is one of `Kinds`.
template <UnaryKind... Kinds, int N>
__device__ bool apply_if_among(float (&values)[N], const Unary function) {
  const auto each = [&](auto kind) {
    transform(values, [=](float x) { return unary<decltype(kind)::value>(x, function); });
    return true;
  };
  return ((function.kind == Kinds && each(std::integral_constant<UnaryKind, Kinds>())) || ...);
}

template <int N, std::size_t... Each>
__device__ void activate_in_line(float (&values)[N], const Unary& function,
                                 std::index_sequence<Each...> /*all activations*/) {
  apply_if_among<epilogue_activations[Each]...>(values, function);
}

/// An epilogue's activation, as exact as a float. It makes no call, since one anywhere in a kernel
/// has the compiler wait for each `wgmma`.
template <int N>
__device__ void activate_for_float(float (&values)[N], const Unary& function) {
  activate_in_line(values, function,
                   std::make_index_sequence<std::extent_v<decltype(epilogue_activations)>>());
}

/// Any function, as exact as a float.
template <int N>
__device__ void apply(float (&values)[N], const Unary function) {
  using Kind = UnaryKind;
  if (apply_if_among<Kind::identity, Kind::clip, Kind::leaky_relu, Kind::affine, Kind::sigmoid,
                     Kind::silu, Kind::hard_sigmoid, Kind::hard_swish, Kind::round, Kind::square>(
          values, function)) {
    return;
  }
  transform(values, [=](float x) { return apply_rare(function, x); });
}

}  // namespace tercel::cuda
