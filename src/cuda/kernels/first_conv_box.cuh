#pragma once

// Brings a box of a first layer's picture into shared memory. It lies there row-major, with four
// halves for a pixel and so 32 bytes for a quad.

#include "cuda/kernels/first_conv.h"
#include "cuda/kernels/functions.cuh"
#include "cuda/kernels/vectors.cuh"

namespace tercel::cuda {

/// As halves: what a max pool's padding counts as.
inline constexpr std::uint32_t two_negative_infinities = 0xfc00fc00;

/// The nearest whole steps from the grid's zero. One correction makes the product with the
/// reciprocal as exact as a division, which matters for values that lie between two steps.
template <int N>
__device__ void round_to_steps(float (&values)[N], const Grid& grid) {
  constexpr float without_fraction = 0x1.8p23F;
  const float per_unit = __frcp_rn(grid.scale);
  const float least = static_cast<float>(-grid.zero) * grid.scale;
  const float most = static_cast<float>(255 - grid.zero) * grid.scale;
  transform(values, [&](float x) {
    x = fminf(fmaxf(x, least), most);
    const float rough = x * per_unit;
    return fmaf(fmaf(-rough, grid.scale, x), per_unit, rough) + without_fraction - without_fraction;
  });
}

/// Four neighbouring pixels of a row.
struct Quad {
  float values[first_conv_channels][4];

  /// From steps that were loaded as bytes, or from floats, to the values on any `grid`.
  template <class T>
  __device__ void put_on(const Grid& grid) {
    auto& all = reinterpret_cast<float(&)[first_conv_channels * 4]>(values);
    if constexpr (sizeof(T) > 1) {
      if (!grid.has_bytes()) return;
      round_to_steps(all, grid);
    }
    transform(all, [&](float steps) { return steps * grid.scale; });
  }

  /// As quad `index` of the box: two 16-byte stores of two pixels each.
  __device__ void store(int index) const {
    const auto pair = [&](int channel, int x) {
      return pack_halves(values[channel][x], values[channel + 1][x]);
    };
    uint4* const to = reinterpret_cast<uint4*>(shared_memory()) + 2 * index;
    to[0] = {pair(0, 0), pair(2, 0), pair(0, 1), pair(2, 1)};
    to[1] = {pair(0, 2), pair(2, 2), pair(0, 3), pair(2, 3)};
  }
};

/// `corner.x` is a multiple of four.
template <int InFlight, class T>
__device__ void load_box_in_quads(const FirstConvArguments& arguments, const Pixel& corner) {
  const Images& input = arguments.input;
  const int count = arguments.box_height * arguments.box_quads.value();
  for (int first = threadIdx.x; first < count; first += InFlight * blockDim.x) {
    Quad quads[InFlight];
#pragma unroll
    for (int i = 0; i < InFlight; ++i) {
      const int index = first + i * blockDim.x;
      const auto [y, quad] = arguments.box_quads.divide(index);
      const Pixel at{corner.image, corner.y + y, corner.x + 4 * quad};
      const bool inside =
          index < count && arguments.rows.contains(at.y) && arguments.columns.contains(at.x);
      const T* from = static_cast<const T*>(input.data) + input.offset(at);
#pragma unroll
      for (int channel = 0; channel < first_conv_channels; ++channel) {
        const T* const four = from + channel * input.channel_stride;
        const bool exists = inside && channel < arguments.in_channels;
        if constexpr (sizeof(T) == 1) {
          load_or_zeros(quads[i].values[channel], four, exists, arguments.grids.input.zero);
        } else {
          load_or_zeros(quads[i].values[channel], four, exists);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < InFlight; ++i) {
      quads[i].template put_on<T>(arguments.grids.input);
      if (const int index = first + i * blockDim.x; index < count) quads[i].store(index);
    }
  }
}

/// For any strides, an element at a time. Element i of a quad is channel i / 4 of pixel i % 4.
template <class T>
__device__ void load_box_singly(const FirstConvArguments& arguments, const T* data,
                                const Pixel& corner) {
  const Images& input = arguments.input;
  const int count = arguments.box_height * arguments.box_quads.value();
  for (int index = threadIdx.x; index < count; index += blockDim.x) {
    const auto [y, across] = arguments.box_quads.divide(index);
    const int zero = sizeof(T) == 1 ? arguments.grids.input.zero : 0;
    T values[first_conv_channels][4];
#pragma unroll
    for (int i = 0; i < first_conv_channels * 4; ++i) {
      values[i / 4][i % 4] = static_cast<T>(zero);
      const Pixel at{corner.image, corner.y + y, corner.x + 4 * across + i % 4};
      if (i / 4 < arguments.in_channels && arguments.rows.contains(at.y) &&
          arguments.columns.contains(at.x)) {
        values[i / 4][i % 4] = data[input.offset(at) + i / 4 * input.channel_stride];
      }
    }
    Quad quad;
#pragma unroll
    for (int i = 0; i < first_conv_channels * 4; ++i) {
      const T value = values[i / 4][i % 4];
      quad.values[i / 4][i % 4] = static_cast<float>(value) - static_cast<float>(zero);
    }
    quad.put_on<T>(arguments.grids.input);
    quad.store(index);
  }
}

/// The input pixel at the start of the box of a block whose first output is `corner`: that of the
/// first window, moved left to a whole quad.
__device__ inline Pixel box_for(const FirstConvArguments& arguments, const Pixel& corner) {
  const int scale = arguments.pool == 0 ? 1 : 2;
  return {corner.image, arguments.rows.start(scale * corner.y - arguments.pool_pad_y),
          arguments.columns.start(scale * corner.x - arguments.pool_pad_x) & ~3};
}

/// A thread loads `InFlight` quads before it uses any, to hide the latency.
template <int InFlight>
__device__ void load_picture(const FirstConvArguments& arguments, const Pixel& box) {
  if (arguments.input_in_quads && arguments.input.element == Element::f32) {
    load_box_in_quads<InFlight, float>(arguments, box);
  } else if (arguments.input_in_quads) {
    load_box_in_quads<InFlight, std::uint8_t>(arguments, box);
  } else {
    visit_elements(arguments.input.data, arguments.input.element,
                   [&](const auto* data) { load_box_singly(arguments, data, box); });
  }
}

}  // namespace tercel::cuda
