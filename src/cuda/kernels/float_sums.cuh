#pragma once

// The counterpart of sums.cuh for layers on floats, which the tensor cores multiply as exactly as
// FP32 does, at a third of their rate for halves.
//
// A float is the sum of two halves, its leading and its trailing bits, once it is scaled into their
// range. Of the four products of two such sums, that of the trailing parts is below FP32's
// rounding. Weights are split when they are packed, with a scale for each channel. Inputs are split
// in registers, with a scale for each row of each block of the depth.
//
// The tensor cores round towards zero as they add, which over a long depth would shrink every
// result. So each block is summed from zero, and is then added to the rest in ordinary FP32.

#include <type_traits>

#include "cuda/kernels/byte_sums.cuh"

namespace tercel::cuda {

/// A warp's 16 rows of `Steps` times 16 floats, as left operands.
template <int Steps>
struct SplitRows {
  Fragment leading[Steps];
  Fragment trailing[Steps];
  float factors[2];  ///< Undo the scale of a thread's two rows, and that of all weights.

  /// `address_of(i)` is what this lane gives `load_fragment` for the ith 32 bytes of the rows.
  template <class AddressOf>
  __device__ void load(AddressOf address_of) {
    // Read as halves, each matrix is 8 rows of 4 floats, of which a thread gets one. The weights'
    // order along the depth follows from that: see `float_of_depth`.
    Fragment words[2 * Steps];
#pragma unroll
    for (int i = 0; i < 2 * Steps; ++i) load_fragment(words[i], address_of(i));
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const auto value = [&](int i) { return __uint_as_float(words[i / 2][i % 2 * 2 + row]); };
      float largest = 0;
#pragma unroll
      for (int i = 0; i < 4 * Steps; ++i) largest = fmaxf(largest, fabsf(value(i)));
      const int exponent = max(exponent_of(largest_across(4, largest)), 2 * split_exponent - 126);
      const float scale = power_of_two(split_exponent - exponent);
      factors[row] = power_of_two(exponent - 2 * split_exponent);
#pragma unroll
      for (int i = 0; i < 2 * Steps; ++i) {
        const float2 pair{value(2 * i) * scale, value(2 * i + 1) * scale};
        const std::uint32_t halves = pack_halves(pair.x, pair.y);
        const float2 kept = unpack_halves(halves);
        leading[i / 2][i % 2 * 2 + row] = halves;
        trailing[i / 2][i % 2 * 2 + row] = pack_halves(pair.x - kept.x, pair.y - kept.y);
      }
    }
  }

  /// Adds what the tensor cores made of these rows to `sums`.
  template <int Count>
  __device__ void add_to(float* sums, const float (&products)[Count]) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) sums[i] = fmaf(products[i], factors[i / 2 % 2], sums[i]);
  }
};

template <int Bands, int Columns>
class FloatEpilogue;

template <int Bands, int Columns>
struct FloatSums {
  using Finisher = FloatEpilogue<Bands, Columns>;

  static constexpr int count = Bands * Columns / 2;

  float values[count];

  __device__ float* band(int index) { return &values[index * Columns / 2]; }

  /// The sum for one of the thread's rows and one of its 4 channels in a group.
  __device__ float at(int row, int group, int channel) {
    return band(row / 2)[group * 8 + channel / 2 * 4 + row % 2 * 2 + channel % 2];
  }

  template <class PlaceOf>
  __device__ void start(const Layer& /*layer*/, const ColumnRange& /*range*/, bool /*is_first*/,
                        PlaceOf /*place_of*/) {
#pragma unroll
    for (float& value : values) value = 0;
  }
};

template <int Bands, int Columns>
class FloatEpilogue {
 public:
  __device__ FloatEpilogue(const Layer& layer, const Rows<Bands>& rows, const ColumnRange& range)
      : layer_(layer), rows_(rows), range_(range) {}

  /// Before the products, which leave no registers for the residual: brings that to the L2 cache.
  __device__ void prepare() const {
    if (layer_.epilogue.residual == Residual::none) return;
#pragma unroll
    for (int group = 0; group < Columns / float_column_group; group += slice_groups) {
      for_each_vector(group, [&](int /*vector*/, int pixel, int channel) {
        prefetch(channel_at<float>(layer_.residual, pixel, channel));
      });
    }
  }

  __device__ void finish(FloatSums<Bands, Columns>& sums) const {
#pragma unroll
    for (int group = 0; group < Columns / float_column_group; group += slice_groups)
      finish_slice(sums, group);
  }

 private:
  static constexpr int slice_groups =
      (Columns < 64 / Bands ? Columns : 64 / Bands) / float_column_group;
  static constexpr int vectors = slice_groups * Bands * 2;
  using Slice = float[vectors][4];

  __device__ static int thread_column(int group) {
    return group * float_column_group + lane_id() % 4 * 4;
  }

  /// Those vectors of a slice that exist, a group after a group.
  template <class Visitor>
  __device__ void for_each_vector(int first_group, Visitor visitor) const {
#pragma unroll
    for (int i = 0; i < vectors; ++i) {
      const int pixel = rows_.pixel[i % (Bands * 2)];
      const int channel = range_.channel + thread_column(first_group + i / (Bands * 2));
      if (pixel != no_pixel && channel < range_.channel_end) visitor(i, pixel, channel);
    }
  }

  __device__ void finish_slice(FloatSums<Bands, Columns>& sums, int first_group) const {
    const Epilogue& epilogue = layer_.epilogue;
    Slice residuals = {};
    if (epilogue.residual != Residual::none) {
      for_each_vector(first_group, [&](int vector, int pixel, int channel) {
        load_vector(residuals[vector], channel_at<float>(layer_.residual, pixel, channel));
      });
    }
    Slice values;
#pragma unroll
    for (int group = 0; group < slice_groups; ++group) {
      float scales[4];
      float bias[4];
      load_vector(scales, range_.scales + thread_column(first_group + group));
      load_vector(bias, range_.bias + thread_column(first_group + group));
#pragma unroll
      for (int i = 0; i < Bands * 2 * 4; ++i) {
        values[group * Bands * 2 + i / 4][i % 4] =
            fmaf(sums.at(i / 4, first_group + group, i % 4), scales[i % 4], bias[i % 4]);
      }
    }
    const auto add_residuals = [&] {
#pragma unroll
      for (int i = 0; i < vectors * 4; ++i) values[i / 4][i % 4] += residuals[i / 4][i % 4];
    };
    if (epilogue.residual == Residual::before_activation) add_residuals();
    activate_for_float(reinterpret_cast<float(&)[vectors * 4]>(values), epilogue.activation);
    if (epilogue.residual == Residual::after_activation) add_residuals();
    store(values, first_group);
  }

  __device__ void store(const Slice& values, int first_group) const {
    const LayerOutput& output = layer_.output;
    float* to[Bands * 2];
#pragma unroll
    for (int row = 0; row < Bands * 2; ++row)
      to[row] = static_cast<float*>(output.images.data) + rows_.offset[row];
    if (output.is_plain) {
      return for_each_vector(first_group, [&](int vector, int /*pixel*/, int channel) {
        store_vector(to[vector % (Bands * 2)] + channel, values[vector]);
      });
    }
    for_each_vector(first_group, [&](int vector, int /*pixel*/, int first) {
      const int channel = opaque(first);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (channel + i >= range_.channel_end) continue;
        to[vector % (Bands * 2)][(channel + i) * output.images.channel_stride] = values[vector][i];
      }
    });
  }

  const Layer& layer_;
  const Rows<Bands> rows_;
  const ColumnRange& range_;
};

/// The sums of a layer whose input has this type.
template <Element Input, int Bands, int Columns>
using SumsOf = std::conditional_t<
    Input == Element::u8, ByteSums<Bands, Columns>,
    std::conditional_t<Input == Element::f32, FloatSums<Bands, Columns>, Sums<Bands, Columns>>>;

}  // namespace tercel::cuda
