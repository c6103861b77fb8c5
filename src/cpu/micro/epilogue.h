#pragma once

#include "cpu/micro/kernels.h"
#include "cpu/micro/math.h"

namespace tercel::cpu::TERCEL_ISA {

/// The cheap activations are applied in the registers. The rest cost so much more than a trip
/// through the stack that one copy of their code serves every kernel.
template <int Count>
[[gnu::always_inline]] inline void activate(Vector (&sums)[Count], const Unary& function) {
  if (function.kind == UnaryKind::identity) return;
  if (function.kind == UnaryKind::clip) {
    TERCEL_UNROLL
    for (Vector& sum : sums) sum = clip(sum, function.alpha, function.beta);
  } else if (function.kind == UnaryKind::leaky_relu) {
    TERCEL_UNROLL
    for (Vector& sum : sums) sum = leaky_relu(sum, splat(function.alpha));
  } else {
    alignas(Vector) float values[Count * lanes];
    TERCEL_UNROLL
    for (Index i = 0; i < Count; ++i) store(values + i * lanes, sums[i]);
    unary(function, {values}, {values}, {1, Index{Count} * lanes});
    TERCEL_UNROLL
    for (Index i = 0; i < Count; ++i) sums[i] = load(values + i * lanes);
  }
}

/// Applies `epilogue` to a tile. `residual(i)` loads what belongs to `sums[i]`.
template <int Count, class LoadResidual>
[[gnu::always_inline]] inline void finish(Vector (&sums)[Count], const Epilogue& epilogue,
                                          LoadResidual residual) {
  if (epilogue.residual == Residual::before_activation) {
    TERCEL_UNROLL
    for (int i = 0; i < Count; ++i) sums[i] += residual(i);
  }
  activate(sums, epilogue.activation);
  if (epilogue.residual == Residual::after_activation) {
    TERCEL_UNROLL
    for (int i = 0; i < Count; ++i) sums[i] += residual(i);
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
