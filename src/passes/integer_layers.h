#pragma once

#include <cstdint>

namespace tercel {

/// Which forms of QuantizedConv a back end has kernels for.
enum class IntegerLayers : std::uint8_t {
  narrow,  ///< Weights of 8 bits, and grids that are known beforehand.
  wide,    ///< Also weights of 9 bits, and an input's grid that is found while running.
};

}  // namespace tercel
