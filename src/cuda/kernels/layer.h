#pragma once

// What the kernels for Conv and Linear share. They treat a layer as a matrix product with a row for
// each output pixel and a column for each output channel, summed over a depth of taps x channels.
//
// A layer on bytes moves its inputs and weights as if each pair of channels were one half, which is
// also how the tensor cores lay them out. Only the instruction and the epilogue differ. A
// layer on floats moves each channel as two halves: see float_sums.cuh.

#include "cuda/kernels/arguments.h"
#include "ops/functions.h"
#include "ops/grid.h"

namespace tercel::cuda {

/// The tensor cores take the depth in blocks of 64 halves, each a line of 128 bytes.
inline constexpr int block_depth = 64;
inline constexpr int line_bytes = 128;

/// Of a block's weights, beyond its stages, that are brought to the L2 cache before it starts.
inline constexpr int most_prefetched_bytes = 192 << 10;

/// Columns come in groups, of which a thread holds a quarter: 16 bytes of output.
inline constexpr int column_group = 32;
inline constexpr int float_column_group = 16;

/// For a tile or a layer of so many columns of bytes. A thin one makes do with 8 bytes a thread.
TERCEL_HOST_DEVICE constexpr int byte_column_group(int columns) {
  return columns <= 32 || (columns > 64 && columns <= 96) ? 32 : 64;
}

/// Where a column's entry lies in a table for a layer on bytes: the threads' shares of a group are
/// interleaved, four entries at a time, so that a warp loads adjacent words.
TERCEL_HOST_DEVICE constexpr int table_place(int channel, int group) {
  const int share = group / 4;
  return channel / group * group + channel % share / 4 * 16 + channel % group / share * 4 +
         channel % 4;
}

/// Floats are scaled by a power of two until the largest has this exponent, which a half can hold.
inline constexpr int split_exponent = 14;

/// Where 16-byte piece `piece` of line `line` lies. Shuffling the pieces puts those of eight
/// successive lines in different banks.
TERCEL_HOST_DEVICE constexpr int swizzled(int line, int piece) {
  return line * line_bytes + (piece ^ (line % 8)) * 16;
}

/// The order of FP16 weights, which is the same for every kernel and tile that can run the layer.
/// They lie as [block][column][64], ready to be copied into shared memory.
///
/// The depth runs through chunks of channels, in each through the taps, and in each of those
/// through the chunk's channels. Each chunk is padded with zeros to whole blocks.
///
/// The groups of a grouped layer are gathered into bundles wide enough for the tensor cores, with
/// zeros between groups. A dense layer is one bundle.
struct WeightLayout {
  int chunk_shift;  ///< A chunk has 1 << chunk_shift channels: 64, 32 or 16.
  int chunks;
  Divisor chunk_blocks;
  int group_columns;
  int bundles;
  int bundle_inputs;
  int bundle_outputs;
  int bundle_columns;  ///< `bundle_outputs`, rounded up to whole groups of columns.

  TERCEL_HOST_DEVICE int chunk_channels() const { return 1 << chunk_shift; }
  TERCEL_HOST_DEVICE int blocks() const { return chunks * chunk_blocks.value(); }
  TERCEL_HOST_DEVICE int columns() const { return bundles * bundle_columns; }

  TERCEL_HOST_DEVICE std::int64_t block_bytes() const {
    return std::int64_t{columns()} * line_bytes;
  }
};

/// Which of a group's channels the tensor cores compute as its column `column`. A thread's sums are
/// pairs of columns, 8 apart; in this order they are adjacent channels, stored in one access.
TERCEL_HOST_DEVICE constexpr int channel_of_column(int column, int group) {
  return column % 8 / 2 * (group / 4) + column / 8 * 2 + column % 2;
}

struct LayerOutput {
  Images images;
  Divisor height;
  Divisor width;
  int channels;
  bool evenly_spaced;  ///< Pixel p is at p times `images.column_stride`.
  bool in_vectors;     ///< Channels are adjacent, and pixels 16 bytes aligned.
  bool is_plain;       ///< Besides, they have the input's type and fill whole vectors.

  TERCEL_HOST_DEVICE int offset(int pixel) const {
    if (evenly_spaced) return pixel * images.column_stride;
    return images.offset(pixel_at(pixel, height, width));
  }
};

/// Sorts the outputs along one axis by which of their taps read padding. Each near an edge is a
/// kind of its own, and those between are one more.
struct Margins {
  int inner_begin;
  int inner_end;
  int kinds;

  TERCEL_HOST_DEVICE bool is_inner(int output) const {
    return output >= inner_begin && output < inner_end;
  }

  /// Outputs past the end, which only fill up a tile, are of the last kind.
  TERCEL_HOST_DEVICE int kind(int output) const {
    const int early = output < inner_begin ? output : inner_begin;
    const int late = output < inner_end ? 0 : output + 1 - inner_end;
    return early + late < kinds ? early + late : kinds - 1;
  }
};

/// Padding reads as the byte 0, and not as the byte that stands for zero. Near the edges, sums of
/// bytes start from what that leaves out.
struct EdgeCorrections {
  /// [kind of row][kind of column][column], laid out as the bias is. May be null.
  const int* sums;
  Margins rows;
  Margins columns;

  TERCEL_HOST_DEVICE bool is_inner(const Pixel& place) const {
    return rows.is_inner(place.y) && columns.is_inner(place.x);
  }

  TERCEL_HOST_DEVICE int kind(const Pixel& place) const {
    return rows.kind(place.y) * columns.kinds + columns.kind(place.x);
  }
};

struct Layer {
  Sliding rows;
  Sliding columns;
  int pixels;  ///< Of the convolution's output, in all images.
  int taps;
  int in_channels;

  const void* weights;
  const float* bias;  ///< For each column, in the order of channels, or of `table_place`.
  WeightLayout layout;
  Divisor bundle_tiles;  ///< Blocks side by side in one bundle.

  Epilogue epilogue;
  Pixels residual;
  LayerOutput output;

  bool backwards;  ///< Take the pixels last to first.

  const float* scales;  ///< For a layer on bytes or floats. Laid out as `bias` is.
  bool rounds_floats;   ///< Multiply only their leading 11 bits, as TF32 does.

  // For a layer on bytes.
  Grids grids;
  EdgeCorrections edges;
};

/// The bytes through which the blocks of a cluster hand over the sums of a split layer, when each
/// block has `warps` warps with `sums` sums a thread.
TERCEL_HOST_DEVICE constexpr int handover_bytes(int split, int warps, int sums) {
  return (warps + split - 1) / split * (split - 1) * sums * warp_size * 4;
}

}  // namespace tercel::cuda
