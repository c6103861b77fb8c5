#pragma once

// How bytes stand for real numbers. CUDA files include this, so it stays within C++17.

namespace tercel {

/// Byte q stands for (q - zero) * scale. Bytes are always unsigned: a signed tensor's zero is 128
/// higher here than in its model.
struct Grid {
  float scale = 0;  ///< Zero for a tensor of floats.
  int zero = 0;

  constexpr bool has_bytes() const { return scale != 0; }
};

constexpr bool operator==(const Grid& a, const Grid& b) {
  return a.scale == b.scale && a.zero == b.zero;
}

/// The grids of a layer's tensors.
struct Grids {
  Grid input;
  Grid residual;
  Grid output;
};

}  // namespace tercel
