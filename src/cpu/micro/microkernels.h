#pragma once

// The innermost loops of the CPU back end, which alone are compiled for each instruction set. They
// know pointers and strides, counted in floats, and nothing of graphs, threads or caches.

#include <cstdint>

#include "base/index.h"
#include "cpu/micro/lookahead.h"
#include "ops/functions.h"
#include "ops/resample_tap.h"
#include "runtime/picture_taps.h"

namespace tercel::cpu {

using Byte = std::uint8_t;

/// Rows of adjacent elements. A stride of zero repeats one row.
template <class T>
struct Rows {
  T* data = nullptr;
  Index stride = 0;

  T* operator[](Index row) const { return data + row * stride; }
  operator Rows<const T>() const { return {data, stride}; }  // NOLINT(*-explicit-*)
};

struct Extent {
  Index rows = 0;
  Index columns = 0;
};

/// Rows, of which only the first vector need exist if each `repeats` one value.
struct BinaryOperand {
  Rows<const float> rows;
  bool repeats = false;

  // NOLINTBEGIN(*-explicit-*)
  BinaryOperand(Rows<const float> all, bool one_value = false) : rows(all), repeats(one_value) {}
  BinaryOperand(Rows<float> all) : rows(all) {}
  // NOLINTEND(*-explicit-*)
};

/// Elements with any strides and any alignment.
struct Strided {
  const float* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 1;
};

/// Where a layer's sums go, a row for each pixel, and what happens to them on the way.
struct Destination {
  Rows<float> output;
  Rows<const float> residual;
  Epilogue epilogue;       ///< Micro-kernels know only clip and leaky_relu; see destination.h.
  bool is_cached = false;  ///< The output was in use a moment ago, and needs no prefetching.
};

/// initial + a b, for one panel of b. Element (i, k) of a is `a[row_offsets[i] +
/// depth_offsets[k]]`, which describes a matrix of any layout and also the windows of a
/// convolution.
struct Product {
  const float* a = nullptr;
  const Index* row_offsets = nullptr;
  const Index* depth_offsets = nullptr;

  Index rows = 0;
  Index depth = 0;
  Index columns = 0;  ///< At most `panel_width`.

  const float* b = nullptr;   ///< [depth, columns]. Here and in `initial`, rows are whole vectors.
  Rows<const float> initial;  ///< The bias, or the sums over an earlier part of the depth.
  Destination to;

  /// The panel that will be needed next. It is fetched from memory while this one is multiplied.
  const float* upcoming = nullptr;
  Index upcoming_size = 0;
  Lookahead* lookahead = nullptr;
};

/// bias + a b^T, with both operands read in place: for few rows, packing b would gain nothing.
struct DotProducts {
  Rows<const float> a;
  Rows<const float> b;  ///< Of any alignment.
  Extent extent;        ///< The rows of a, and of b.
  Index depth = 0;
  const float* bias = nullptr;  ///< Null for none.
  Destination to;
};

/// One output row of a depthwise convolution.
struct DepthwiseRow {
  const float* const* input_rows = nullptr;  ///< One for each of `filter_rows`.
  Index start = 0;                           ///< The offset of the first pixel in a row.
  Index pixel_stride = 0;
  Index filter_rows = 0;  ///< Those that lie inside the image.
  Index filter_columns = 0;
  Index stride = 1;
  Index dilation = 1;
  Index padding = 0;
  Index input_width = 0;
  Index output_width = 0;
  Index channels = 0;
  Rows<const float> weights;  ///< A row of whole vectors for each tap, from the first one in use.
  const float* bias = nullptr;
  Destination to;
};

/// Neighbouring output pixels of a pool whose windows hold equally many pixels.
struct PoolRun {
  const float* const* input_rows = nullptr;  ///< One for each row of the windows.
  Index start = 0;                           ///< The offset of the first window in a row.
  Index window_stride = 0;
  Index tap_stride = 0;
  Extent window;
  Rows<float> output;
  Extent extent;  ///< Pixels and channels.
  bool averages = false;
  float initial = 0;
  float scale = 1;  ///< Of an average's sum.
};

/// A function of each of `count` lines. Either the elements of a line are adjacent and a row is a
/// line, or the lines lie side by side and a row holds one element of each.
struct Lines {
  Rows<const float> input;
  Rows<float> output;
  Index count = 0;
  Index length = 0;
  bool side_by_side = false;
};

enum class Reduction : std::uint8_t { sum, mean, max, min };

/// The input pixels under one Winograd tile, and where their transform goes.
struct InputTile {
  const float* image = nullptr;
  Index corner = 0;  ///< The offset of the tile's first pixel, which may lie in the padding.
  Index row_stride = 0;
  Index pixel_stride = 0;
  std::uint32_t rows_inside = 0;  ///< A bit for each row that is not padding.
  std::uint32_t columns_inside = 0;
  Index channels = 0;
  Rows<float> transformed;  ///< A row of whole vectors for each position.
};

/// The sums of one Winograd tile, and the output pixels that they become.
struct OutputTile {
  Rows<const float> sums;  ///< A row of whole vectors for each position.
  const float* bias = nullptr;
  Index channels = 0;
  Extent inside;   ///< The part of the tile that lies within the image.
  Destination to;  ///< The tile's first row.
  Index output_row_stride = 0;
  Index residual_row_stride = 0;
};

struct WinogradTransforms {
  /// From [channel][tap][filter] to a row of [channel][filter] for each transformed weight. The
  /// extent is the channels, and the filters in whole vectors.
  void (*weights)(const float* taps, Rows<float> transformed, Extent);
  void (*input)(const InputTile&);
  void (*output)(const OutputTile&);
};

/// The pixels of a picture from which a row of a network's input is blended. Each is a word with
/// red or luma in its lowest byte, and a whole vector of them may be read from any one on.
struct PictureRow {
  Rows<const std::uint32_t> left;  ///< Of the upper row, and of the lower unless `down` is zero.
  Rows<const std::uint32_t> right;
  const float* across = nullptr;  ///< The share of `right`.
  float down = 0;                 ///< The share of the lower row.
  Index count = 0;
  Rows<float> channels;
  const YuvToRgb* yuv = nullptr;  ///< Null if the pixels are RGB.
  bool is_coarse = false;         ///< It is blended by `coarse_blend`.

  /// Under a warp, each pixel has a `down` of its own, and a share that is not margin.
  const float* downs = nullptr;
  const float* insides = nullptr;
};

/// How far some floats reach from zero each way, as the bits of floats that are not negative. Bits
/// have the order of those floats, with NaN on top.
struct Span {
  std::uint32_t below = 0;
  std::uint32_t above = 0;
};

struct WeightedRow {
  const float* row;
  float weight;
};

/// One instruction set's kernels. Unless it says otherwise, each may write over its input.
struct Microkernels {
  const char* name;
  Index lanes;
  Index panel_width;

  void (*multiply)(const Product&);

  /// Takes sums that were made elsewhere, with a bias for each column, to their destination.
  void (*deliver)(Rows<const float> sums, const float* bias, const Destination&, Extent);

  void (*dot_products)(const DotProducts&);

  /// y = a b, for so few rows of a that b is best read once, as it lies. The extent is that of y.
  void (*combine_rows)(Rows<const float> a, Rows<const float> b, Index depth, Rows<float> y,
                       Extent);

  void (*depthwise)(const DepthwiseRow&);
  WinogradTransforms (*winograd)(int variant);  ///< By its index in `winograd_variants`.
  void (*pool)(const PoolRun&);

  void (*copy)(Strided from, Rows<float> to, Extent);  ///< Between separate blocks of memory.
  void (*unary)(const Unary&, Rows<const float> x, Rows<float> y, Extent);
  void (*binary)(BinaryKind, BinaryOperand a, BinaryOperand b, Rows<float> y, Extent);

  void (*widen)(int zero, Rows<const Byte> from, Rows<float> to, Extent);  ///< Less `zero`.
  void (*narrow)(Rows<const float> from, Rows<Byte> to, Extent);  ///< Rounds and saturates.

  /// The same for round(from / scale) + zero, where `zero` is a whole number from 0 to 255.
  void (*quantize)(float scale, float zero, Rows<const float> from, Rows<Byte> to, Extent);
  Span (*span_of)(Rows<const float>, Extent);

  void (*widen_halves)(Rows<const std::uint16_t> from, Rows<float> to, Extent);
  void (*narrow_to_halves)(Rows<const float> from, Rows<std::uint16_t> to, Extent);

  /// y = (1 - fraction) a + fraction b.
  void (*blend)(float fraction, Rows<const float> a, Rows<const float> b, Rows<float> y, Extent);

  /// Row i of y is what `taps[i]` makes of the rows of x, which y must not overlap.
  void (*resample)(const ResampleTap* taps, Rows<const float> x, Rows<float> y, Extent);

  void (*weighted_sum)(const WeightedRow* terms, Index count, float* y, Index columns);

  void (*picture_row)(const PictureRow&, const PictureFormat&);

  /// `weighted_byte` down the columns of pixels like a PictureRow's. Writes whole vectors.
  void (*filter_pixels)(Rows<const std::uint32_t>, const int* weights, std::uint32_t* to, Extent);

  void (*reduce)(const Lines&, Reduction);

  /// The position of each line's largest or least element, in the order of ops/rank_key.h.
  void (*find_best)(const Lines&, bool largest, std::int32_t* positions);

  void (*softmax)(const Lines&);
  void (*log_softmax)(const Lines&);

  /// Softmax along rows that have room for whole vectors, short of its last step: each row of
  /// `factors` gets a vector of what that row is yet to be multiplied by.
  void (*exponentiate)(Rows<float> scores, Rows<float> factors, Extent);

  /// `scale` and `bias` have an element for each of a line's, or are null.
  void (*layer_norm)(const Lines&, float epsilon, const float* scale, const float* bias);
};

}  // namespace tercel::cpu
