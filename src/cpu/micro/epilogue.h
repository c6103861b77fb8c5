#pragma once

#include "cpu/micro/kernels.h"
#include "cpu/micro/math.h"

namespace tercel::cpu::TERCEL_ISA {

template <int Count>
[[gnu::always_inline]] inline void activate(Vector (&sums)[Count], const Unary& function) {
  if (function.kind == UnaryKind::clip) {
    TERCEL_UNROLL
    for (Vector& sum : sums) sum = max(splat(function.alpha), sum);
    if (function.beta == infinity) return;
    TERCEL_UNROLL
    for (Vector& sum : sums) sum = min(splat(function.beta), sum);
  } else if (function.kind == UnaryKind::leaky_relu) {
    TERCEL_UNROLL
    for (Vector& sum : sums) sum = leaky_relu(sum, splat(function.alpha));
  }
}

/// Applies `epilogue` to a tile. `residual(i)` loads what belongs to `sums[i]`, in order.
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
