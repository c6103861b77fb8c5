#pragma once

#include <cstdint>

namespace tercel {

/// What a back end has kernels for, where they differ.
enum class Repertoire : std::uint8_t {
  narrow,  ///< What all have. A QuantizedConv has weights of 8 bits, and grids known beforehand.

  /// The CPU's. Also weights of 9 bits, an input's grid that is found while running, LogSoftmax,
  /// and the softmax of a long line at once.
  wide,
};

}  // namespace tercel
