// Depthwise convolution: lanes are channels, and a tile is a few neighbouring pixels of one row.

#include "cpu/micro/epilogue.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

constexpr int tile_pixels = 8;

/// Where a tile lies along the row.
struct Stretch {
  Index first;   ///< The input column of its first tap, which may be negative.
  Index pixels;  ///< How many of its pixels exist.
};

/// A filter row whose size is known. Each input pixel is loaded once, for all the taps that it is.
template <int Columns, int Stride>
class FixedFilter {
 public:
  FixedFilter(const DepthwiseRow& row, Stretch stretch) {
    const Index begin = stretch.first < 0 ? -stretch.first : 0;
    const Index end =
        row.input_width - stretch.first < reach ? row.input_width - stretch.first : reach;
    if (begin < end) inside_ = (1U << end) - (1U << begin);
  }

  template <class Part>
  void add_row(Rows<const float> input, Rows<const float> weights, Part part,
               Vector (&sums)[tile_pixels]) const {
    Vector taps[Columns];
    TERCEL_UNROLL
    for (int tap = 0; tap < Columns; ++tap) taps[tap] = load(weights[tap]);
    const float* pixel = input.data;
    TERCEL_UNROLL
    for (int column = 0; column < reach; ++column, pixel += input.stride) {
      if (__builtin_expect((inside_ >> column & 1U) == 0, 0)) continue;
      const Vector value = load(pixel, part);
      TERCEL_UNROLL
      for (int i = 0; i < tile_pixels; ++i) {
        const int tap = column - i * Stride;
        if (tap >= 0 && tap < Columns) sums[i] = multiply_add(value, taps[tap], sums[i]);
      }
    }
  }

 private:
  static constexpr int reach = (tile_pixels - 1) * Stride + Columns;

  std::uint32_t inside_ = 0;  ///< A bit for each input column that is not padding.
};

/// A filter row of any size without stride or dilation, a few taps at a time.
class WideFilter {
 public:
  WideFilter(const DepthwiseRow& row, Stretch stretch) : row_(row), first_(stretch.first) {}

  template <class Part>
  void add_row(Rows<const float> input, Rows<const float> weights, Part part,
               Vector (&sums)[tile_pixels]) const {
    Index tap = 0;
    const auto take = [&](auto count) {
      constexpr int taps = decltype(count)::value;
      for (; tap + taps <= row_.filter_columns; tap += taps) {
        FixedFilter<taps, 1>(row_, {first_ + tap, 0})
            .add_row({input[tap], input.stride}, {weights[tap], weights.stride}, part, sums);
      }
    };
    take(std::integral_constant<int, 6>());
    take(std::integral_constant<int, 3>());
    take(std::integral_constant<int, 1>());
  }

 private:
  const DepthwiseRow& row_;
  Index first_;
};

/// A filter row of any size, stride and dilation.
class AnyFilter {
 public:
  AnyFilter(const DepthwiseRow& row, Stretch stretch) : row_(row), first_(stretch.first) {}

  template <class Part>
  void add_row(Rows<const float> input, Rows<const float> weights, Part part,
               Vector (&sums)[tile_pixels]) const {
    for (Index tap = 0; tap < row_.filter_columns; ++tap) {
      const Vector weight = load(weights[tap]);
      TERCEL_UNROLL
      for (int i = 0; i < tile_pixels; ++i) {
        const Index column = i * row_.stride + tap * row_.dilation;
        if (first_ + column < 0 || first_ + column >= row_.input_width) continue;
        sums[i] = multiply_add(load(input[column], part), weight, sums[i]);
      }
    }
  }

 private:
  const DepthwiseRow& row_;
  Index first_;
};

template <class Filter>
[[gnu::flatten, gnu::noinline]] void convolve(const DepthwiseRow& arguments) {
  const DepthwiseRow row = arguments;  // A copy is known not to change when the output does.
  for (Index x = 0; x < row.output_width; x += tile_pixels) {
    const Stretch stretch{x * row.stride - row.padding, row.output_width - x};
    const Filter filter(row, stretch);
    for_vectors(row.channels, [&](Index channel, auto part) {
      Vector sums[tile_pixels];
      TERCEL_UNROLL
      for (Vector& sum : sums) sum = load(row.bias + channel, part);
      const Index start = row.start + stretch.first * row.pixel_stride + channel;
      Rows<const float> weights{row.weights.data + channel, row.weights.stride};
      for (Index y = 0; y < row.filter_rows; ++y) {
        filter.add_row({row.input_rows[y] + start, row.pixel_stride}, weights, part, sums);
        weights.data = weights[row.filter_columns];
      }
      finish(sums, row.to.epilogue, [&](int i) {
        return i < stretch.pixels ? load(row.to.residual[x + i] + channel, part) : Vector{};
      });
      float* output = row.to.output[x] + channel;
      TERCEL_UNROLL
      for (int i = 0; i < tile_pixels; ++i, output += row.to.output.stride) {
        if (i < stretch.pixels) store(output, sums[i], part);
      }
    });
  }
}

}  // namespace

void depthwise(const DepthwiseRow& row) {
  const auto is = [&](Index columns, Index stride) {
    return row.filter_columns == columns && row.stride == stride && row.dilation == 1;
  };
  if (is(3, 1)) return convolve<FixedFilter<3, 1>>(row);
  if (is(3, 2)) return convolve<FixedFilter<3, 2>>(row);
  if (is(5, 1)) return convolve<FixedFilter<5, 1>>(row);
  if (is(5, 2)) return convolve<FixedFilter<5, 2>>(row);
  if (is(7, 1)) return convolve<FixedFilter<7, 1>>(row);
  if (is(7, 2)) return convolve<FixedFilter<7, 2>>(row);
  if (is(1, 1)) return convolve<FixedFilter<1, 1>>(row);
  if (is(row.filter_columns, 1)) return convolve<WideFilter>(row);
  convolve<AnyFilter>(row);
}

}  // namespace tercel::cpu::TERCEL_ISA
