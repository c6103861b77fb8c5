#pragma once

// The element-wise functions that fast kernels implement, as plain data. CUDA files include this,
// so it stays within C++17 and free of library types.

#include <cstdint>

namespace tercel {

enum class UnaryKind : std::uint8_t {
  identity,
  clip,          ///< min(max(x, alpha), beta). ReLU is clip(0, infinity).
  leaky_relu,    ///< x < 0 ? alpha x : x
  affine,        ///< alpha x + beta
  sigmoid,       ///< 1 / (1 + exp(-x))
  silu,          ///< x sigmoid(x)
  hard_sigmoid,  ///< clip(alpha x + beta, 0, 1)
  hard_swish,    ///< x clip(alpha x + beta, 0, 1)
  gelu,          ///< x (1 + erf(x / sqrt 2)) / 2
  gelu_tanh,     ///< x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2
  mish,          ///< x tanh(softplus(x))
  elu,           ///< x < 0 ? alpha (exp(x) - 1) : x
  softplus,
  tanh,
  erf,
  exp,
  log,
  sqrt,
  reciprocal,
  square,
  abs,
  floor,
  sin,
  cos,
  round,  ///< To the nearest integer, ties to even.
};

struct Unary {
  UnaryKind kind = UnaryKind::identity;
  float alpha = 0;
  float beta = 0;
};

enum class BinaryKind : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  min,
  max,
  pow,
  prelu,  ///< a < 0 ? a b : a
};

/// One step of a Pointwise chain, which carries a running value x.
struct PointwiseStep {
  /// The input to combine x with, or -1 for a step that applies `unary` to x.
  int operand = -1;
  Unary unary;
  BinaryKind binary = BinaryKind::add;
  bool swapped = false;  ///< binary(operand, x) instead of binary(x, operand).
};

/// ResNet adds its shortcut before the activation, YOLO after it.
enum class Residual : std::uint8_t { none, before_activation, after_activation };

/// What follows the sum and the bias in a convolution or a linear layer, before the store.
struct Epilogue {
  Residual residual = Residual::none;
  Unary activation;
};

}  // namespace tercel
