// The copy engine lays out a block of the input matrix for each tap, and `wgmma` reads both of its
// operands from shared memory.

#include "cuda/kernels/hopper/conv.cuh"

namespace tercel::cuda::hopper {
namespace {

template <int Bands, int Columns>
class StreamingReader {
 public:
  __device__ static int units(const Layer& layer) { return layer.layout.blocks(); }
  __device__ static int blocks_in_unit(const Layer& /*layer*/) { return 1; }

  __device__ static void load(const ConvArguments& arguments, Ring& ring, int tile, int tile_rows,
                              const Share& share, int in_channel) {
    const Layer& layer = arguments.layer;
    const int bytes = arguments.input_stage_bytes;
    if (!arguments.gathers_taps) {
#pragma unroll 1
      for (int block = share.begin; block < share.end; ++block, ring.advance()) {
        const Barrier barrier = ring.claim(bytes);
        await_earlier_kernels();
        load_box(ring.address(), arguments.input, {0, 0, tile * tile_rows},
                 in_channel + block * block_depth, barrier);
      }
      return;
    }
    const Pixel first = pixel_at(tile * tile_rows, layer.rows.output, layer.columns.output);
    const Pixel corner{first.image, layer.rows.start(first.y), layer.columns.start(first.x)};
#pragma unroll 1
    for (int block = share.begin; block < share.end; ++block, ring.advance()) {
      const auto [chunk, tap] = layer.layout.chunk_blocks.divide(block);
      const auto [y, x] = layer.columns.kernel.divide(tap);
      const Barrier barrier = ring.claim(bytes);
      await_earlier_kernels();
      load_tap(ring.address(), arguments.input, corner, in_channel + chunk * block_depth,
               y * layer.rows.dilation, x * layer.columns.dilation, barrier);
    }
  }

  __device__ StreamingReader(const ConvArguments& arguments, int first_row)
      : layer_(arguments.layer), first_row_(first_row) {}

  __device__ Operand first_operand(std::uint32_t stage) const {
    return Operand(stage + first_row_ / warpgroup_rows * band_bytes);
  }

  __device__ unsigned operand_offset(int band, int /*block*/, int step) const {
    return band * band_bytes + step * 32;
  }

  __device__ std::uint32_t row_address(std::uint32_t stage, int /*block*/, int step) const {
    return stage + swizzled(first_row_ + lane_id() % 16, step * 2 + lane_id() / 16);
  }

  __device__ Pixel place(int tile, int tile_rows, int band, int row) const {
    return pixel_at(tile * tile_rows + first_row_ + band * warpgroup_rows + row, layer_.rows.output,
                    layer_.columns.output);
  }

  __device__ Rows<Bands> rows(int tile, int tile_rows) const {
    return Rows<Bands>(layer_.output, [&](int band, int row) {
      const int pixel = tile * tile_rows + first_row_ + band * warpgroup_rows + row;
      return pixel < layer_.pixels ? pixel : no_pixel;
    });
  }

  template <class WarpSums>
  __device__ void reduce(WarpSums& /*sums*/) const {}

 private:
  static constexpr int band_bytes = warpgroup_rows * line_bytes;

  const Layer& layer_;
  int first_row_;
};

}  // namespace

Entry<ConvArguments> streaming_conv(int tile) {
  return conv_for_tile<StreamingReader>(tile, AllTiles());
}

}  // namespace tercel::cuda::hopper
