#pragma once

// The functions of ops/functions.h over a thread's registers. The choice of function is made once
// for the whole array.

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
  const UnaryKind kind = function.kind;
  const float alpha = function.alpha;
  const float beta = function.beta;
  if (kind == UnaryKind::identity) return;
  if (kind == UnaryKind::clip) {
    transform(values, [=](float x) { return clip(x, alpha, beta); });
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

/// The functions whose code is too long to repeat for each register.
inline __device__ __noinline__ float apply_rare(UnaryKind kind, float alpha, float x) {
  switch (kind) {
    case UnaryKind::gelu: return x * normcdff(x);
    case UnaryKind::gelu_tanh: return x * sigmoid(1.59576912F * (x + 0.044715F * x * x * x));
    case UnaryKind::mish: return mish(x);
    case UnaryKind::elu: return x < 0 ? alpha * expm1f(x) : x;
    case UnaryKind::softplus: return fmaxf(x, 0) + log1pf(expf(-fabsf(x)));
    case UnaryKind::tanh: return tanhf(x);
    case UnaryKind::erf: return erff(x);
    case UnaryKind::exp: return expf(x);
    case UnaryKind::log: return logf(x);
    case UnaryKind::sqrt: return sqrtf(x);
    case UnaryKind::reciprocal: return 1 / x;
    case UnaryKind::abs: return fabsf(x);
    case UnaryKind::floor: return floorf(x);
    case UnaryKind::sin: return sinf(x);
    case UnaryKind::cos: return cosf(x);
    default: return x;
  }
}

/// Any function, as exact as a float.
template <int N>
__device__ void apply(float (&values)[N], const Unary& function) {
  const UnaryKind kind = function.kind;
  const float alpha = function.alpha;
  const float beta = function.beta;
  const auto gate = [=](float x) { return clip(alpha * x + beta, 0, 1); };
  switch (kind) {
    case UnaryKind::identity: return;
    case UnaryKind::clip: return transform(values, [=](float x) { return clip(x, alpha, beta); });
    case UnaryKind::leaky_relu:
      return transform(values, [=](float x) { return x < 0 ? alpha * x : x; });
    case UnaryKind::affine: return transform(values, [=](float x) { return alpha * x + beta; });
    case UnaryKind::sigmoid: return transform(values, [](float x) { return sigmoid(x); });
    case UnaryKind::silu: return transform(values, [](float x) { return x * sigmoid(x); });
    case UnaryKind::hard_sigmoid: return transform(values, gate);
    case UnaryKind::hard_swish: return transform(values, [=](float x) { return x * gate(x); });
    case UnaryKind::round: return transform(values, [](float x) { return rintf(x); });
    case UnaryKind::square: return transform(values, [](float x) { return x * x; });
    default: return transform(values, [=](float x) { return apply_rare(kind, alpha, x); });
  }
}

}  // namespace tercel::cuda
