#pragma once

// The element-wise functions that fast kernels implement, as plain data. CUDA files include this,
// so it stays within C++17 and free of library types.
//
// A new function is a name here, its definition in functions.cpp, and a line in each back end. None
// of those compiles until it has it, and the kernels' tests then cover it.

#include <cstdint>

namespace tercel {

enum class UnaryKind : std::uint8_t {
  identity,
  clip,  ///< ReLU is clip(0, infinity).
  leaky_relu,
  affine,
  sigmoid,
  silu,
  hard_sigmoid,
  hard_swish,
  gelu,
  gelu_tanh,
  mish,
  elu,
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
  round,
  truncate,
  sign,
  non_zero,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  expm1,
  log1p,  // The last, by which they are counted.
};

inline constexpr int unary_kinds = static_cast<int>(UnaryKind::log1p) + 1;

struct Unary {
  UnaryKind kind = UnaryKind::identity;
  float alpha = 0;
  float beta = 0;
};

constexpr bool operator==(const Unary& f, const Unary& g) {
  return f.kind == g.kind && f.alpha == g.alpha && f.beta == g.beta;
}

enum class BinaryKind : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  min,
  max,
  pow,
  prelu,
  remainder,
  modulo,
  keep_if,
  keep_unless,
  less,  // Comparisons, from here on, give 1 or 0.
  less_or_equal,
  equal,
  not_equal,  // The last, by which they are counted.
};

inline constexpr int binary_kinds = static_cast<int>(BinaryKind::not_equal) + 1;

constexpr bool compares(BinaryKind kind) { return kind >= BinaryKind::less; }

/// One step of a Pointwise chain, which carries a running value x.
struct PointwiseStep {
  /// The input to combine x with, or -1 for a step that applies `unary` to x.
  int operand = -1;
  Unary unary;
  BinaryKind binary = BinaryKind::add;
  bool swapped = false;  ///< binary(operand, x) instead of binary(x, operand).
};

constexpr bool operator==(const PointwiseStep& a, const PointwiseStep& b) {
  return a.operand == b.operand && a.unary == b.unary && a.binary == b.binary &&
         a.swapped == b.swapped;
}

/// ResNet adds its shortcut before the activation, YOLO after it.
enum class Residual : std::uint8_t { none, before_activation, after_activation };

/// What an epilogue can apply. None makes a value much larger, so a narrow type still holds it.
inline constexpr UnaryKind epilogue_activations[] = {
    UnaryKind::identity,  UnaryKind::clip,         UnaryKind::leaky_relu, UnaryKind::sigmoid,
    UnaryKind::silu,      UnaryKind::hard_sigmoid, UnaryKind::hard_swish, UnaryKind::gelu,
    UnaryKind::gelu_tanh, UnaryKind::mish,         UnaryKind::tanh};

constexpr bool suits_epilogue(UnaryKind kind) {
  bool is_listed = false;
  for (const UnaryKind listed : epilogue_activations) is_listed = is_listed || listed == kind;
  return is_listed;
}

/// What follows the sum and the bias in a convolution or a linear layer, before the store.
struct Epilogue {
  Residual residual = Residual::none;
  Unary activation;
};

}  // namespace tercel
