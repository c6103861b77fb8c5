#pragma once

// A first layer with a large window and a stride of 2, and the max pool behind it, as a ResNet
// begins. A block is one warpgroup, which walks down a strip of the picture for `turns` rows of the
// pool. The grid is (strips, tiles of 64 channels).

#include "cuda/kernels/first_conv.h"

namespace tercel::cuda::hopper {

inline constexpr int stem_pixels = 64;  ///< Of the convolution, across a strip.
inline constexpr int stem_rows = 7;     ///< Of the largest window.
inline constexpr int stem_taps = 8;     ///< Across it, from an even column of the picture.

/// A step of the depth is four taps of a row. Weights lie as [16 channels][step][lane][8].
inline constexpr int stem_steps = stem_rows * stem_taps / 4;

/// Of a pool of this size, across a strip.
TERCEL_HOST_DEVICE constexpr int stem_outputs(int pool) { return (stem_pixels - pool) / 2 + 1; }

Entry<FirstConvArguments> stem();

}  // namespace tercel::cuda::hopper
