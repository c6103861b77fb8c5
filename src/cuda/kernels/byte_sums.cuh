#pragma once

// The counterpart of sums.cuh for layers on bytes, whose sums are integers until they are complete.

#include "cuda/kernels/sums.cuh"

namespace tercel::cuda {

/// How a tile's columns are shared among the four threads of a row.
template <int Columns>
struct ByteColumns {
  static constexpr int width = byte_column_group(Columns);
  static constexpr int groups = Columns / width;
  static constexpr int share = width / 4;

  /// How far into a range the thread's channels of a group begin.
  __device__ static int first(int group) { return group * width + lane_id() % 4 * share; }

  /// The thread's entries for a group, from a table in the order of `table_place`.
  template <class T>
  __device__ static void load(T (&to)[share], const T* table, int group) {
#pragma unroll
    for (int i = 0; i < share; i += 4) {
      const auto four = *reinterpret_cast<const Vector<T, 4>*>(
          table + table_place(group * width + i, width) + lane_id() % 4 * 4);
#pragma unroll
      for (int j = 0; j < 4; ++j) to[i + j] = four.at[j];
    }
  }
};

template <int Bands, int Columns>
class ByteEpilogue;

template <int Bands, int Columns>
struct ByteSums {
  using Finisher = ByteEpilogue<Bands, Columns>;
  using Own = ByteColumns<Columns>;

  static constexpr int bands = Bands;
  static constexpr int count = Bands * Columns / 2;

  int values[count];

  __device__ auto& band(int index) {
    return reinterpret_cast<int(&)[Columns / 2]>(values[index * Columns / 2]);
  }

  __device__ int& at(int row, int group, int channel) {
    return band(row / 2)[group * Own::width / 2 + channel / 2 * 4 + row % 2 * 2 + channel % 2];
  }

  /// `place_of(band, row)` is where a row's pixel lies in the convolution's output. Where several
  /// warps share a sum, only one corrects it.
  template <class PlaceOf>
  __device__ void start(const Layer& layer, const ColumnRange& range, bool corrects,
                        PlaceOf place_of) {
#pragma unroll
    for (int& value : values) value = 0;
    const EdgeCorrections& edges = layer.edges;
    if (edges.sums == nullptr || !corrects) return;
    Pixel places[Bands * 2];
    bool is_inner = true;
#pragma unroll
    for (int row = 0; row < Bands * 2; ++row) {
      places[row] = place_of(row / 2, lane_id() / 4 + row % 2 * 8);
      is_inner &= edges.is_inner(places[row]);
    }
    if (is_inner) return;
#pragma unroll
    for (int row = 0; row < Bands * 2; ++row) {
      if (edges.is_inner(places[row])) continue;
      const int* const from =
          edges.sums + (edges.kind(places[row]) * layer.layout.columns() + range.column);
#pragma unroll
      for (int group = 0; group < Own::groups; ++group) {
        int sums[Own::share];
        Own::load(sums, from, group);
#pragma unroll
        for (int i = 0; i < Own::share; ++i) at(row, group, i) = sums[i];
      }
    }
  }
};

template <int Bands, int Columns>
struct ByteResiduals {
  using Own = ByteColumns<Columns>;

  Bytes<Own::share> bytes[Bands * 2][Own::groups];

  /// What is not loaded is not stored either.
  __device__ void load(const Layer& layer, const Rows<Bands>& rows, const ColumnRange& range) {
    if (layer.epilogue.residual == Residual::none) return;
#pragma unroll
    for (int i = 0; i < Bands * 2 * Own::groups; ++i) {
      const int pixel = rows.pixel[i / Own::groups];
      const int channel = range.channel + Own::first(i % Own::groups);
      if (pixel == no_pixel || channel >= range.channel_end) continue;
      bytes[i / Own::groups][i % Own::groups] = *reinterpret_cast<const Bytes<Own::share>*>(
          channel_at<std::uint8_t>(layer.residual, pixel, channel));
    }
  }
};

template <int Bands, int Columns>
class ByteEpilogue {
 public:
  __device__ ByteEpilogue(const Layer& layer, const Rows<Bands>& rows, const ColumnRange& range)
      : layer_(layer), rows_(rows), range_(range) {}

  /// Before the products: fetches the residual, or takes one that was fetched earlier.
  __device__ void prepare() { residuals_.load(layer_, rows_, range_); }
  __device__ void prepare(const ByteResiduals<Bands, Columns>& fetched) { residuals_ = fetched; }

  __device__ void finish(ByteSums<Bands, Columns>& sums) const {
#pragma unroll
    for (int group = 0; group < Own::groups; ++group) {
      Channels scales;
      Channels shifts;
      Own::load(scales, range_.scales, group);
      Own::load(shifts, range_.bias, group);
#pragma unroll
      for (int band = 0; band < Bands; ++band) {
        Channels values[2];
#pragma unroll
        for (int i = 0; i < 2 * share; ++i) {
          const int channel = i % share;
          const int sum = sums.at(band * 2 + i / share, group, channel);
          values[i / share][channel] =
              fmaf(static_cast<float>(sum), scales[channel], shifts[channel]);
        }
        finish_band(values, band, group);
      }
    }
  }

 private:
  using Own = ByteColumns<Columns>;
  static constexpr int share = Own::share;
  using Channels = float[share];

  __device__ void finish_band(Channels (&values)[2], int band, int group) const {
    auto& both = reinterpret_cast<float(&)[2 * share]>(values);
    const Epilogue& epilogue = layer_.epilogue;
    if (epilogue.residual == Residual::before_activation) add_residual(values, band, group);
    activate_for_half(both, epilogue.activation);
    if (epilogue.residual == Residual::after_activation) add_residual(values, band, group);
    if (layer_.grids.output.has_bytes()) count_steps(both, layer_.grids.output);

    const int channel = range_.channel + Own::first(group);
    const LayerOutput& output = layer_.output;
    if (__builtin_expect(!output.is_plain, false)) {
      return visit_elements(output.images.data, output.images.element,
                            [&](auto* data) { store_as(data, values, band, opaque(channel)); });
    }
    auto* const to = static_cast<std::uint8_t*>(output.images.data) + channel;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      store_if(rows_.pixel[band * 2 + row] != no_pixel && channel < range_.channel_end,
               to + rows_.offset[band * 2 + row], values[row]);
    }
  }

  __device__ void add_residual(Channels (&values)[2], int band, int group) const {
    const Grid& grid = layer_.grids.residual;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      Channels steps;
      unpack_bytes(steps, residuals_.bytes[band * 2 + row][group], grid.zero);
#pragma unroll
      for (int i = 0; i < share; ++i) values[row][i] = fmaf(steps[i], grid.scale, values[row][i]);
    }
  }

  template <class T>
  __device__ void store_as(T* data, const Channels (&values)[2], int band, int channel) const {
    const int vector_end = layer_.output.in_vectors ? range_.channel_end / 8 * 8 : 0;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const bool exists = rows_.pixel[band * 2 + row] != no_pixel;
      T* const to = data + rows_.offset[band * 2 + row];
      if (vector_end > 0) store_vectors(to, values[row], channel, exists ? vector_end : 0);
      if (exists && vector_end < range_.channel_end && channel + share > vector_end)
        store_singly(to, values[row], channel, vector_end);
    }
  }

  /// The channels before `end`. Where a thread's share takes several stores, neighbouring lanes
  /// trade every other piece, so that together they write whole sectors of 32 bytes.
  template <class T>
  __device__ static void store_vectors(T* to, const Channels& values, int channel, int end) {
    constexpr int piece = sizeof(T) == 4 ? 4 : 8;
    if constexpr (share * sizeof(T) <= 16) {
      const auto& pieces = reinterpret_cast<const float(&)[share / piece][piece]>(values);
#pragma unroll
      for (int i = 0; i < share; i += piece)
        store_if(channel + i < end, to + channel + i, pieces[i / piece]);
    } else {
      const bool is_odd = lane_id() % 2 != 0;
#pragma unroll
      for (int i = 0; i < share; i += 2 * piece) {
        float of_even[piece];
        float of_odd[piece];
#pragma unroll
        for (int j = 0; j < piece; ++j) {
          const float low = values[i + j];
          const float high = values[i + piece + j];
          const float traded = __shfl_xor_sync(~0U, is_odd ? low : high, 1);
          of_even[j] = is_odd ? traded : low;
          of_odd[j] = is_odd ? high : traded;
        }
        const int first = channel + i + (is_odd ? piece - share : 0);
        store_if(first < end, to + first, of_even);
        store_if(first + share < end, to + first + share, of_odd);
      }
    }
  }

  /// The channels from `begin` on, with any strides.
  template <class T>
  __device__ void store_singly(T* to, const Channels& values, int channel, int begin) const {
#pragma unroll
    for (int i = 0; i < share; ++i) {
      if (channel + i >= begin && channel + i < range_.channel_end)
        convert(to[(channel + i) * layer_.output.images.channel_stride], values[i]);
    }
  }

  const Layer& layer_;
  const Rows<Bands> rows_;
  const ColumnRange& range_;
  ByteResiduals<Bands, Columns> residuals_ = {};
};

}  // namespace tercel::cuda
