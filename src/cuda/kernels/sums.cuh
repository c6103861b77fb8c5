#pragma once

// A warp's share of a layer's output, from the bias to the store. `mma.sync` and `wgmma` leave
// their sums in the same registers, so this is the epilogue of every convolution of halves. It
// needs no shared memory and no barrier.

#include "cuda/kernels/functions.cuh"
#include "cuda/kernels/layer.h"
#include "cuda/kernels/vectors.cuh"

namespace tercel::cuda {

/// The columns that a block or a warp computes.
struct ColumnRange {
  int column;         ///< The first, among the packed weights.
  int channel;        ///< The first output channel.
  int channel_end;    ///< That of the bundle.
  int in_channel;     ///< The bundle's first input channel.
  const float* bias;  ///< The layer's, from the first column.
  const float* scales;

  /// For the block with this place among those side by side, `offset` columns into it.
  __device__ ColumnRange(const Layer& layer, int tile, int tile_columns, int offset = 0) {
    const auto [bundle, place] = layer.bundle_tiles.divide(tile);
    const int within = place * tile_columns + offset;
    column = bundle * layer.layout.bundle_columns + within;
    channel = bundle * layer.layout.bundle_outputs + within;
    channel_end = min((bundle + 1) * layer.layout.bundle_outputs, layer.output.channels);
    in_channel = bundle * layer.layout.bundle_inputs;
    bias = layer.bias + column;
    scales = layer.scales + column;
  }

  __device__ ColumnRange advanced(int columns) const {
    ColumnRange result = *this;
    result.column += columns;
    result.channel += columns;
    result.bias += columns;
    result.scales += columns;
    return result;
  }

  /// The first of this thread's 8 channels in a group of columns.
  __device__ int thread_channel(int group) const {
    return channel + group * column_group + lane_id() % 4 * 8;
  }
};

inline constexpr int no_pixel = -1;

/// A warp holds `Bands` bands of 16 rows, and a thread two rows of each. These are their pixels.
template <int Bands>
struct Rows {
  int pixel[Bands * 2];
  int offset[Bands * 2];  ///< In the output.

  /// `pixel_of(band, row)` is the pixel for a row of a band, or `no_pixel`.
  template <class PixelOf>
  __device__ Rows(const LayerOutput& output, PixelOf pixel_of) {
#pragma unroll
    for (int row = 0; row < Bands * 2; ++row) {
      pixel[row] = pixel_of(row / 2, lane_id() / 4 + row % 2 * 8);
      offset[row] = output.offset(pixel[row]);
    }
  }
};

/// What is added to a thread's sums. It is apart from them so that it can be fetched early.
template <int Bands, int Columns>
struct Residuals {
  static constexpr int groups = Columns / column_group;

  Vector<std::uint32_t, 4> halves[Bands * 2][groups];

  __device__ void load(const Layer& layer, const Rows<Bands>& rows, const ColumnRange& range) {
    *this = {};
    for_each(layer, rows, range, [&](int row, int group, const __half* from, bool exists) {
      if (exists) halves[row][group] = *reinterpret_cast<const Vector<std::uint32_t, 4>*>(from);
    });
  }

  template <class Visitor>
  __device__ static void for_each(const Layer& layer, const Rows<Bands>& rows,
                                  const ColumnRange& range, Visitor visitor) {
    if (layer.epilogue.residual == Residual::none) return;
#pragma unroll
    for (int row = 0; row < Bands * 2; ++row) {
      const auto* first =
          channel_at<__half>(layer.residual, rows.pixel[row], range.thread_channel(0));
#pragma unroll
      for (int group = 0; group < groups; ++group) {
        visitor(row, group, first + group * column_group,
                rows.pixel[row] != no_pixel && range.thread_channel(group) < range.channel_end);
      }
    }
  }
};

template <int Bands, int Columns>
class SlicedEpilogue;

template <int Bands, int Columns>
struct Sums {
  using Finisher = SlicedEpilogue<Bands, Columns>;

  static constexpr int bands = Bands;
  static constexpr int groups = Columns / column_group;
  static constexpr int count = Bands * Columns / 2;

  float values[count];

  /// A band's sums, as the tensor cores order them.
  __device__ auto& band(int index) {
    return reinterpret_cast<float(&)[Columns / 2]>(values[index * Columns / 2]);
  }

  /// The sum for one of the thread's rows and one of its 8 channels in a group.
  __device__ float& at(int row, int group, int channel) {
    return band(row / 2)[group * 16 + channel / 2 * 4 + row % 2 * 2 + channel % 2];
  }

  /// Where several warps share a sum, only one starts from the bias.
  template <class PlaceOf>
  __device__ void start(const Layer& /*layer*/, const ColumnRange& range, bool from_bias,
                        PlaceOf /*place_of*/) {
#pragma unroll
    for (int group = 0; group < groups; ++group) {
      float bias[8] = {};
      if (from_bias) load_vector(bias, range.bias + group * column_group + lane_id() % 4 * 8);
#pragma unroll
      for (int i = 0; i < Bands * 2 * 8; ++i) at(i / 8, group, i % 8) = bias[i % 8];
    }
  }

  __device__ void finish(const Epilogue& epilogue, const Residuals<Bands, Columns>& residuals) {
    if (epilogue.residual == Residual::before_activation) add(residuals);
    activate_for_half(values, epilogue.activation);
    if (epilogue.residual == Residual::after_activation) add(residuals);
  }

  __device__ void store(const LayerOutput& output, const Rows<Bands>& rows,
                        const ColumnRange& range) {
    if (__builtin_expect(output.is_plain, true))
      return store_vectors<__half>(output, rows, range, range.channel_end);
    if (output.images.element == Element::f32) return store_as<float>(output, rows, range);
    store_as<__half>(output, rows, range);
  }

 private:
  __device__ void add(const Residuals<Bands, Columns>& residuals) {
#pragma unroll
    for (int i = 0; i < Bands * 2 * groups; ++i) {
      float addends[8];
      unpack(addends, residuals.halves[i / groups][i % groups]);
#pragma unroll
      for (int channel = 0; channel < 8; ++channel) {
        at(i / groups, i % groups, channel) += addends[channel];
      }
    }
  }

  template <class T>
  __device__ void store_as(const LayerOutput& output, const Rows<Bands>& rows,
                           const ColumnRange& range) {
    const int vector_end = output.in_vectors ? range.channel_end / 8 * 8 : 0;
    if (output.in_vectors) store_vectors<T>(output, rows, range, vector_end);
    if (vector_end < min(range.channel_end, range.channel + Columns))
      store_singly<T>(output, rows, range, vector_end);
  }

  template <class T>
  __device__ void store_vectors(const LayerOutput& output, const Rows<Bands>& rows,
                                const ColumnRange& range, int end) {
#pragma unroll
    for (int row = 0; row < Bands * 2; ++row) {
      T* to = static_cast<T*>(output.images.data) + (rows.offset[row] + range.thread_channel(0));
#pragma unroll
      for (int group = 0; group < groups; ++group) {
        float channels[8];
#pragma unroll
        for (int i = 0; i < 8; ++i) channels[i] = at(row, group, i);
        store_if(rows.pixel[row] != no_pixel && range.thread_channel(group) < end,
                 to + group * column_group, channels);
      }
    }
  }

  /// The channels from `begin` on, with any strides.
  template <class T>
  __device__ void store_singly(const LayerOutput& output, const Rows<Bands>& rows,
                               const ColumnRange& range, int begin) {
    T* const to = static_cast<T*>(output.images.data);
    const int first = opaque(range.thread_channel(0));
#pragma unroll
    for (int i = 0; i < groups * 8; ++i) {
      const int channel = first + i / 8 * column_group + i % 8;
      const bool wanted = channel >= begin && channel < range.channel_end;
#pragma unroll
      for (int row = 0; row < Bands * 2; ++row) {
        if (wanted && rows.pixel[row] != no_pixel) {
          to[rows.offset[row] + channel * output.images.channel_stride] =
              static_cast<T>(at(row, i / 8, i % 8));
        }
      }
    }
  }
};

/// The epilogue of a wide tile goes through it a slice of columns at a time. That needs fewer
/// registers, and the first stores are under way while the rest is computed.
template <int Bands, int Columns>
class SlicedEpilogue {
 public:
  __device__ SlicedEpilogue(const Layer& layer, const Rows<Bands>& rows, const ColumnRange& range)
      : layer_(layer), rows_(rows), range_(range) {}

  /// Before the products: fetches the residual, into registers as far as there are some to spare.
  __device__ void prepare() {
#pragma unroll
    for (int slice = 0; slice < slices; ++slice) {
      if (slice < early_slices) {
        residuals_[slice].load(layer_, rows_, range_.advanced(slice * width));
        continue;
      }
      Residuals<Bands, width>::for_each(layer_, rows_, range_.advanced(slice * width),
                                        [](int, int, const __half* from, bool exists) {
                                          if (exists) prefetch(from);
                                        });
    }
  }

  __device__ void finish(Sums<Bands, Columns>& sums) {
#pragma unroll
    for (int slice = 0; slice < slices; ++slice) {
      if (const int ahead = slice + early_slices; ahead < slices) {
        residuals_[ahead].load(layer_, rows_, range_.advanced(ahead * width));
      }
      Sums<Bands, width> part;
#pragma unroll
      for (int i = 0; i < part.count; ++i) {
        part.values[i] = sums.band(i / (width / 2))[slice * width / 2 + i % (width / 2)];
      }
      part.finish(layer_.epilogue, residuals_[slice]);
      part.store(layer_.output, rows_, range_.advanced(slice * width));
    }
  }

 private:
  static constexpr int width = Bands > 1 ? column_group : Columns % 64 == 0 ? 64 : Columns;
  static constexpr int slices = Columns / width;
  static constexpr int early_slices = slices == 1 ? 1 : 2;

  const Layer& layer_;
  const Rows<Bands> rows_;
  const ColumnRange& range_;
  Residuals<Bands, width> residuals_[slices];
};

}  // namespace tercel::cuda
