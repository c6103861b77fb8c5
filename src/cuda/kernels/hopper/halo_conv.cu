// Each band of 64 rows is a square of 8 x 8 outputs. Its input is loaded once, with the halo, and
// `wgmma` reads each tap from there at another offset. For a 3x3 layer that is a sixth of the
// loads.

#include "cuda/kernels/hopper/conv.cuh"

namespace tercel::cuda::hopper {
namespace {

template <int Bands, int Columns>
class HaloReader {
 public:
  __device__ static int units(const Layer& layer) { return layer.layout.chunks; }
  __device__ static int blocks_in_unit(const Layer& layer) {
    return layer.layout.chunk_blocks.value();
  }

  __device__ static void load(const ConvArguments& arguments, Ring& ring, int tile, int tile_rows,
                              const Share& share, int in_channel) {
    const Layer& layer = arguments.layer;
    const Squares& squares = arguments.squares;
    const int count = tile_rows / warpgroup_rows;
    const int boxes = squares.phases_down * squares.phases_across;
#pragma unroll 1
    for (int chunk = share.begin; chunk < share.end; ++chunk, ring.advance()) {
      const Barrier barrier = ring.claim(count * boxes * squares.box_bytes);
      const int channel = in_channel + (chunk << layer.layout.chunk_shift);
      std::uint32_t to = ring.address();
#pragma unroll 1
      for (int square = tile * count; square < (tile + 1) * count; ++square) {
        const Pixel at = pixel_at(square, squares.down, squares.across);
        const int top = layer.rows.start(at.y * square_side);
        const int left = layer.columns.start(at.x * square_side);
#pragma unroll 1
        for (int y = top; y < top + squares.phases_down; ++y) {
#pragma unroll 1
          for (int x = left; x < left + squares.phases_across; ++x, to += squares.box_stride) {
            await_earlier_kernels();
            load_box(to, arguments.input, {at.image, y, x}, channel, barrier);
          }
        }
      }
    }
  }

  __device__ HaloReader(const ConvArguments& arguments, int first_row)
      : layer_(arguments.layer), squares_(arguments.squares), first_row_(first_row) {}

  __device__ Operand first_operand(std::uint32_t stage) const {
    return Operand(stage + first_row_ / warpgroup_rows * squares_.bytes(),
                   layer_.layout.chunk_channels() * 2, squares_.row_bytes);
  }

  __device__ unsigned operand_offset(int band, int block, int step) const {
    return band * squares_.bytes() + squares_.offsets[block][step];
  }

  /// The copy engine shuffles the pieces of a pixel by the number of its 128-byte line.
  __device__ std::uint32_t row_address(std::uint32_t stage, int block, int step) const {
    const int pixel_bytes = layer_.layout.chunk_channels() * 2;
    const int row = first_row_ % warpgroup_rows + lane_id() % 16;
    const int within = first_row_ / warpgroup_rows * squares_.bytes() +
                       row / square_side * squares_.row_bytes + row % square_side * pixel_bytes +
                       lane_id() / 16 * 16;
    const std::uint32_t address = stage + within + squares_.offsets[block][step];
    return address ^ (address / line_bytes * 16 & (pixel_bytes - 16));
  }

  /// A thread's two rows of a band are a pixel and the one below it.
  __device__ Pixel place(int tile, int tile_rows, int band, int row) const {
    const Pixel at = pixel_at(square_of(tile, tile_rows, band), squares_.down, squares_.across);
    return {at.image, at.y * square_side + (first_row_ % warpgroup_rows + row) / square_side,
            at.x * square_side + row % square_side};
  }

  __device__ Rows<Bands> rows(int tile, int tile_rows) const {
    const int shift = squares_.pools ? 1 : 0;
    const int height = layer_.rows.output.value() >> shift;
    const int width = layer_.columns.output.value() >> shift;
    return Rows<Bands>(layer_.output, [&](int band, int row) {
      const Pixel at = place(tile, tile_rows, band, row);
      const int y = at.y >> shift;
      const int x = at.x >> shift;
      const bool exists =
          square_of(tile, tile_rows, band) < squares_.count && y < height && x < width;
      const bool stores = !squares_.pools || (row < square_side && row % 2 == 0);
      return exists && stores ? (at.image * height + y) * width + x : no_pixel;
    });
  }

  /// Pools before the activation, which the host allows only if that keeps the order of values.
  template <class WarpSums>
  __device__ void reduce(WarpSums& sums) const {
    if (!squares_.pools) return;
#pragma unroll
    for (int i = 0; i < sums.count; ++i) {
      if (i % 4 >= 2) continue;
      const auto in_column = max(sums.values[i], sums.values[i + 2]);
      sums.values[i] = max(in_column, __shfl_xor_sync(~0U, in_column, 4));
    }
  }

 private:
  __device__ int square_of(int tile, int tile_rows, int band) const {
    return (tile * tile_rows + first_row_) / warpgroup_rows + band;
  }

  const Layer& layer_;
  const Squares& squares_;
  int first_row_;
};

}  // namespace

Entry<ConvArguments> halo_conv(int tile) { return conv_for_tile<HaloReader>(tile, AllTiles()); }

}  // namespace tercel::cuda::hopper
