#pragma once

// Convolution with `wgmma`, fed by the copy engine. The grid is (split, column tiles, blocks that
// share out the pixel tiles).

#include "cuda/kernels/layer.h"

namespace tercel::cuda::hopper {

/// The driver's description of a tensor for the copy engine.
struct alignas(64) TensorMap {
  std::uint64_t opaque[16];
};

inline constexpr int warpgroup_size = 128;
inline constexpr int warpgroup_rows = 64;  ///< Of one `wgmma`.
inline constexpr int max_stages = 40;
inline constexpr int max_halo_blocks = 13;  ///< In a chunk.

inline constexpr int ring_barrier_bytes = 2 * max_stages * 8;

/// They follow the rings, the handover and the tables in shared memory.
inline constexpr int barrier_bytes = 2 * ring_barrier_bytes + 16;

/// What one warpgroup computes: `bands` times 64 rows.
struct Tile {
  int bands;
  int columns;
  Element input = Element::f16;

  TERCEL_HOST_DEVICE constexpr int sums() const { return bands * columns / 2; }

  /// Floats need as many registers again for the products of a block.
  TERCEL_HOST_DEVICE constexpr int held() const { return (input == Element::f32 ? 2 : 1) * sums(); }

  /// Whether two such warpgroups must borrow the registers of a third, which only copies.
  TERCEL_HOST_DEVICE constexpr bool is_large() const { return held() > 64; }
  TERCEL_HOST_DEVICE constexpr int copying_threads() const { return is_large() ? 128 : 64; }
  TERCEL_HOST_DEVICE constexpr bool can_split() const { return bands == 1 && !is_large(); }

  /// Whether the rings' bookkeeping could hold it up: see `multiply_straight`.
  TERCEL_HOST_DEVICE constexpr bool can_run_straight() const {
    return input != Element::f32 && !is_large();
  }

  /// A bias and a scale for each column.
  TERCEL_HOST_DEVICE constexpr int table_bytes() const { return columns * 8; }

  /// How many blocks of two warpgroups the registers of a multiprocessor hold.
  TERCEL_HOST_DEVICE constexpr int resident_blocks() const {
    return input != Element::f32 && sums() <= 32 ? 2 : 1;
  }
};

// clang-format off
inline constexpr Tile tiles[] = {
    {1, 32}, {1, 64}, {1, 96}, {1, 128}, {1, 256}, {2, 32}, {2, 64}, {2, 128},
    {1, 64, Element::u8}, {1, 128, Element::u8}, {1, 256, Element::u8}, {2, 64, Element::u8},
    {2, 128, Element::u8}, {1, 32, Element::u8}, {2, 32, Element::u8}, {1, 96, Element::u8},
    {1, 32, Element::f32}, {1, 64, Element::f32}, {1, 128, Element::f32}};
// clang-format on

inline constexpr int square_side = 8;

/// The halo kernel cuts the output into squares. With a stride of 2, a square's input is loaded as
/// up to four boxes, of its even or odd rows and columns, so that each tap reads adjacent pixels.
struct Squares {
  Divisor down;  ///< In an image.
  Divisor across;
  int count;
  bool pools;  ///< Each output is the maximum of 2 x 2.

  int phases_down;
  int phases_across;
  int row_bytes;  ///< Of a box.
  int box_bytes;
  int box_stride;

  /// Where each step of a chunk starts to read. Those that only pad it have zero weights.
  unsigned offsets[max_halo_blocks][4];

  TERCEL_HOST_DEVICE int bytes() const { return phases_down * phases_across * box_stride; }
};

struct ConvArguments {
  TensorMap input;
  Layer layer;
  int pixel_tiles;
  Divisor split;
  int input_stages;
  int input_stage_bytes;
  int weight_stages;
  int handover_bytes;
  bool weights_stay;   ///< The stages hold all of a block's weights, which are loaded only once.
  bool runs_straight;  ///< They hold all of its inputs too, and it starts once it has the weights.
  bool gathers_taps;   ///< For the streaming kernel: `input` is an im2col map.
  Squares squares;     ///< For the halo kernel.
};

/// Loads each tap's pixels anew. For 1x1 layers, and for deep ones with strides.
Entry<ConvArguments> streaming_conv(int tile);

Entry<ConvArguments> halo_conv(int tile);

inline bool is_built() { return halo_conv(0) != nullptr; }

}  // namespace tercel::cuda::hopper
