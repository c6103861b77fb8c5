#pragma once

#include "cpu/micro/microkernels.h"

namespace tercel::cpu {

/// `to` from one of its rows and columns on.
inline Destination moved(Destination to, Index row, Index column = 0) {
  to.output.data = to.output[row] + column;
  if (to.residual.data != nullptr) to.residual.data = to.residual[row] + column;
  return to;
}

// Micro-kernels apply the cheap activations in their registers. The others are long chains of
// dependent steps, which run faster in a loop of their own over sums that are still in cache.

inline bool is_cheap(const Unary& activation) {
  return activation.kind == UnaryKind::identity || activation.kind == UnaryKind::clip ||
         activation.kind == UnaryKind::leaky_relu;
}

/// `to` with the part of its epilogue that a micro-kernel can apply.
inline Destination in_registers(Destination to) {
  if (is_cheap(to.epilogue.activation)) return to;
  to.epilogue.activation = {};
  if (to.epilogue.residual == Residual::after_activation) to.epilogue.residual = Residual::none;
  return to;
}

/// Applies the rest.
inline void finish_in_memory(const Microkernels& micro, const Destination& to, Extent extent) {
  if (is_cheap(to.epilogue.activation)) return;
  micro.unary(to.epilogue.activation, to.output, to.output, extent);
  if (to.epilogue.residual != Residual::after_activation) return;
  micro.binary(BinaryKind::add, to.output, to.residual, to.output, extent);
}

}  // namespace tercel::cpu
