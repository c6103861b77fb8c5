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
#pragma unroll
    for (int row = 0; row < Bands * 2; ++row) {
      const Pixel place = place_of(row / 2, lane_id() / 4 + row % 2 * 8);
      const int down = edges.rows.kind(place.y);
      const int across = edges.columns.kind(place.x);
      if (down == edges.rows.inner_begin && across == edges.columns.inner_begin) continue;
      const int* const from = edges.sums +
                              (down * edges.columns.kinds + across) * layer.layout.columns() +
                              range.column;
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
      const bool in_eights = output.in_vectors && range_.channel_end % 8 == 0;
      if (in_eights && output.images.element == Element::f32)
        return store_floats(values, band, channel);
      return store_any(values, band, channel);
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

  /// Neighbouring lanes trade halves of each eight channels, so that together they write whole
  /// sectors of 32 bytes.
  __device__ void store_floats(const Channels (&values)[2], int band, int channel) const {
    const bool is_odd = lane_id() % 2 != 0;
    const int first = opaque(channel) - (is_odd ? share : 0);
#pragma unroll
    for (int i = 0; i < 2 * share; i += 8) {
      float fours[2][4];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const float low = values[i / share][i % share + j];
        const float high = values[i / share][i % share + j + 4];
        const float traded = __shfl_xor_sync(~0U, is_odd ? low : high, 1);
        fours[0][j] = is_odd ? traded : low;
        fours[1][j] = is_odd ? high : traded;
      }
      const int row = band * 2 + i / share;
      float* const to = static_cast<float*>(layer_.output.images.data) + rows_.offset[row];
#pragma unroll
      for (int lane = 0; lane < 2; ++lane) {
        const int eight = first + lane * share + i % share;
        store_if(rows_.pixel[row] != no_pixel && eight < range_.channel_end,
                 to + (eight + (is_odd ? 4 : 0)), fours[lane]);
      }
    }
  }

  /// In any type, with any strides.
  __device__ void store_any(const Channels (&values)[2], int band, int channel) const {
    const Images& images = layer_.output.images;
    const int first = opaque(channel);
    visit_elements(images.data, images.element, [&](auto* data) {
#pragma unroll
      for (int i = 0; i < 2 * share; i += 8) {
        const int row = band * 2 + i / share;
        const int count = rows_.pixel[row] == no_pixel ? 0 : range_.channel_end - first - i % share;
        float eight[8];
#pragma unroll
        for (int j = 0; j < 8; ++j) eight[j] = values[i / share][i % share + j];
        auto* const to = data + (rows_.offset[row] + (first + i % share) * images.channel_stride);
        if (layer_.output.in_vectors && count >= 8) {
          store_vector(to, eight);
        } else {
#pragma unroll
          for (int j = 0; j < 8; ++j) {
            if (j < count) convert(to[j * images.channel_stride], eight[j]);
          }
        }
      }
    });
  }

  const Layer& layer_;
  const Rows<Bands> rows_;
  const ColumnRange& range_;
  ByteResiduals<Bands, Columns> residuals_ = {};
};

}  // namespace tercel::cuda
