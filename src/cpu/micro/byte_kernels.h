#pragma once

// The micro-kernels of 8-bit models. Their strides count elements.

#include "cpu/micro/microkernels.h"
#include "ops/grid.h"

namespace tercel::cpu {

/// What becomes of a matrix of sums, with a column for each channel.
struct Requantization {
  const float* scales = nullptr;  ///< Readable in whole vectors, as are `shifts`.
  const float* shifts = nullptr;

  /// If not null, the sums are 32-bit integers in the place of floats, and these are added first.
  const std::int32_t* corrections = nullptr;
  Epilogue epilogue;
  Grids grids;
  Rows<const Byte> residual;
  Rows<Byte> bytes;    ///< The output, if its grid has bytes.
  Rows<float> floats;  ///< The output otherwise.

  /// The same from one of the rows and columns on.
  [[gnu::always_inline]] Requantization moved(Index row, Index column) const {
    Requantization to = *this;
    to.scales += column;
    to.shifts += column;
    if (corrections != nullptr) to.corrections += column;
    if (residual.data != nullptr) to.residual.data = residual[row] + column;
    if (bytes.data != nullptr) to.bytes.data = bytes[row] + column;
    if (floats.data != nullptr) to.floats.data = floats[row] + column;
    return to;
  }
};

/// As Product, with a depth that is counted in words of four bytes. Word (i, k) of a is at
/// `a + row_offsets[i] + depth_offsets[k]`.
struct ByteProduct {
  const Byte* a = nullptr;
  const Index* row_offsets = nullptr;
  const Index* depth_offsets = nullptr;
  Index rows = 0;
  Index depth = 0;
  Index columns = 0;

  /// More steps, whose rows of b follow the others.
  const Index* extra_offsets = nullptr;
  Index extra_depth = 0;

  const std::uint32_t* b = nullptr;  ///< [depth, columns in whole vectors].
  Rows<float> sums;                  ///< They are 32-bit integers, in whole vectors.

  // What is fetched meanwhile: weights, and a cache line for each row of up to two matrices.
  const std::uint32_t* upcoming = nullptr;
  Index upcoming_words = 0;
  Rows<const Byte> touched_next[2];
};

/// The sums for one output row of a 3x3 depthwise convolution, over bytes as they are.
struct ByteDepthwiseRow {
  Rows<const Byte> inputs[3];  ///< A row of pixels for each row of the filter.
  Index input_width = 0;
  Index stride = 1;   ///< 1 or 2.
  Index padding = 0;  ///< Columns, which hold `zero`.
  int zero = 0;
  Rows<const float> weights;  ///< A row of whole vectors for each tap.
  Rows<float> sums;           ///< Likewise for each pixel.
  Extent extent;              ///< Pixels and channels.
};

/// How a product wants its input.
struct Spelling {
  /// The elements in a word: four bytes, or two of 16 bits.
  Index word_elements = 4;

  /// What is taken off each input, for an instruction that wants both operands signed.
  int input_bias = 0;

  bool is_plain() const { return word_elements == 4 && input_bias == 0; }
};

/// A product by one instruction.
struct ByteDot {
  const char* name;
  Spelling spelling;
  void (*multiply)(const ByteProduct&);

  /// If not zero, it is exact only if no two weights that share half a word add up to more than
  /// this, or to less than its negative.
  int pair_limit = 0;
};

struct ByteDots {
  const ByteDot* exact = nullptr;

  /// One of 16-bit integers, for Winograd's method. It may be `exact` itself, or null.
  const ByteDot* shorts = nullptr;

  /// A faster one with a `pair_limit`, if there is any.
  const ByteDot* saturating = nullptr;
};

/// Windows of 6x6 pixels of 16-bit channels, and where their transforms go. Channels are read and
/// written in whole vectors.
struct IntegerTiles {
  const Byte* input = nullptr;
  const Index* tile_offsets = nullptr;
  Index row_stride = 0;
  Index pixel_stride = 0;
  Extent extent;           ///< Tiles, and the bytes of their channels.
  Rows<Byte> transformed;  ///< A row for each position.
  Index tile_stride = 0;
};

/// Winograd's F(4,3) on 16-bit integers. It is exact for inputs within ±128 and sums within ±2^25.
struct IntegerWinograd {
  void (*inputs)(const IntegerTiles&);

  /// From 9 rows of taps to the 6 matrices of one `row` of positions, all of `words` in whole
  /// vectors.
  void (*weights)(int row, Rows<const std::uint32_t> taps, Rows<std::uint32_t> to, Index words);

  /// From [tile][channel] for each of 36 positions to [pixel][channel] for each of 4 output rows.
  /// The extent is the tiles, and the channels in whole vectors. Both hold 32-bit integers.
  void (*sums)(Rows<const float> sums, Rows<float> to, Extent);
};

struct ByteKernels {
  Index lanes;
  Index panel_width;

  void (*spell)(Spelling, Rows<const Byte> from, Rows<Byte> to, Extent);

  /// Makes pixels of four bytes from the rows of up to four planes.
  void (*interleave)(Rows<const Byte> planes, Byte* pixels, Extent);

  void (*depthwise)(const ByteDepthwiseRow&);

  /// Each byte is the largest of `count` matrices', whose rows are `stride` apart. With none it is
  /// 0.
  void (*largest)(const Byte* const* matrices, Index count, Index stride, Rows<Byte> to, Extent);

  /// Rows of `sums` have room for whole vectors, and may be overwritten.
  void (*requantize)(Rows<float> sums, const Requantization&, Extent);

  IntegerWinograd winograd;
};

}  // namespace tercel::cpu
