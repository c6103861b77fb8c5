// A patch of the input is loaded once, with its halo, and each tap reads it at another offset. That
// takes a ninth of the traffic for a 3x3 layer. The rows of the input matrix go through registers,
// so they may be any pixels of the patch: strided, masked, or grouped for pooling.

#include "cuda/kernels/hopper/conv.cuh"

namespace tercel::cuda::hopper {
namespace {

/// The first output of a patch.
__device__ Pixel patch_corner(const Patches& patches, int tile) {
  const Pixel patch = pixel_at(tile, patches.down, patches.across);
  return {patch.image, patch.y * patches.patch_height, patch.x * patches.patch_width.value()};
}

/// The output, within its patch, to which a row of the tile contributes. A pooled output takes
/// rows 2i, 2i + 1, 2i + 8 and 2i + 9 of a band, which two threads hold.
__device__ Division output_of_row(const Patches& patches, int row) {
  return patches.patch_width.divide(patches.pools ? row / 16 * 4 + row % 8 / 2 : row);
}

/// A bit for each tap that reads a real pixel.
__device__ unsigned taps_inside(const Layer& layer, int pixel) {
  const Pixel at = pixel_at(pixel, layer.rows.output, layer.columns.output);
  const int width = layer.columns.kernel.value();
  unsigned in_a_row = 0;
#pragma unroll 1
  for (int x = 0; x < width; ++x) {
    const int column = layer.columns.start(at.x) + x * layer.columns.dilation;
    if (layer.columns.contains(column)) in_a_row |= 1U << x;
  }
  unsigned taps = 0;
#pragma unroll 1
  for (int y = 0; y < layer.rows.kernel.value(); ++y) {
    const int row = layer.rows.start(at.y) + y * layer.rows.dilation;
    if (layer.rows.contains(row)) taps |= in_a_row << (y * width);
  }
  return taps;
}

template <int Bands, int Columns>
class HaloReader {
 public:
  __device__ static int units(const Layer& layer) { return layer.layout.chunks; }
  __device__ static int blocks_in_unit(const Layer& layer) {
    return layer.layout.chunk_blocks.value();
  }

  __device__ static void load(const ConvArguments& arguments, Ring& ring, int tile,
                              int /*tile_rows*/, const Share& share, int in_channel) {
    const Layer& layer = arguments.layer;
    const Patches& patches = arguments.patches;
    const int scale = patches.pools ? 2 : 1;
    const Pixel first = patch_corner(patches, tile);
    const int y = first.y * scale * layer.rows.stride - patches.pad_y;
    const int x = first.x * scale * layer.columns.stride - patches.pad_x;
    await_earlier_kernels();
    for (int chunk = share.begin; chunk < share.end; ++chunk, ring.advance()) {
      const Barrier barrier = ring.claim(patches.boxes * patches.box_bytes);
#pragma unroll 1
      for (int box = 0; box < patches.boxes; ++box) {
        load_box(ring.address() + box * patches.box_bytes, arguments.input,
                 {first.image, y, x + box * patches.box_width},
                 in_channel + (chunk << layer.layout.chunk_shift), barrier);
      }
    }
  }

  __device__ HaloReader(const ConvArguments& arguments, std::uint32_t zeros, int first_row)
      : layer_(arguments.layer), patches_(arguments.patches), zeros_(zeros), first_row_(first_row) {
#pragma unroll
    for (int band = 0; band < Bands; ++band) {
      const int row = named_row(band);
      auto [y, x] = output_of_row(patches_, row);
      if (y >= patches_.patch_height) y = 0;  // A spare row: anything that can be read will do.
      if (patches_.pools) {
        y = 2 * y + row / 8 % 2;
        x = 2 * x + row % 2;
      }
      const int pixel = y * layer_.rows.stride * patches_.box_width + x * layer_.columns.stride;
      window_offsets_[band] = (pixel << (layer_.layout.chunk_shift + 1)) + lane_id() / 16 * 16;
    }
  }

  __device__ void multiply(Sums<Bands, Columns>& sums, Ring& inputs, Ring& weights, int tile,
                           int chunks) const {
    unsigned taps[Bands];
#pragma unroll
    for (int band = 0; band < Bands; ++band) {
      const int pixel = tile * patches_.patch_width.value() + named_row(band);
      taps[band] = patches_.is_one_row ? taps_inside(layer_, pixel) : ~0U;
    }

    // While half of a block is multiplied, the other half's fragments are loaded.
    Fragment fragments[2][2][Bands];
    int chunk = 0;
    do {
      inputs.await_data();
      const std::uint32_t patch = inputs.address();
      int block = 0;
#pragma unroll 1
      do {
        const Operand b(weights.address());
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          load_step(fragments[half][0], patch, taps, patches_.steps[block][half * 2]);
          load_step(fragments[half][1], patch, taps, patches_.steps[block][half * 2 + 1]);
          if (half == 0) weights.await_data();
          begin_products();
#pragma unroll
          for (int i = 0; i < 2 * Bands; ++i) {
            wgmma(sums.band(i % Bands), fragments[half][i / Bands][i % Bands],
                  b.advanced((half * 2 + i / Bands) * 32));
          }
          commit_products();
          await_products<1>();
          if (half == 0 && chunk + block > 0) weights.release_previous();
        }
        weights.advance();
      } while (++block < blocks_in_unit(layer_));
      inputs.advance();
      inputs.release_previous();
    } while (++chunk < chunks);
    await_products<0>();
    weights.release_previous();
  }

  __device__ Rows<Bands> rows(int tile, int /*tile_rows*/) const {
    const Pixel corner = patch_corner(patches_, tile);
    return Rows<Bands>([&](int band, int row) {
      const auto [down, across] = output_of_row(patches_, first_row_ + band * warpgroup_rows + row);
      const int y = corner.y + down;
      const int x = corner.x + across;
      const bool exists = down < patches_.patch_height && y < patches_.height && x < patches_.width;
      const bool stores = !patches_.pools || (row < 8 && row % 2 == 0);
      return exists && stores ? (corner.image * patches_.height + y) * patches_.width + x
                              : no_pixel;
    });
  }

  /// Pools before the activation, which the host allows only if that keeps the order of values.
  __device__ void reduce(Sums<Bands, Columns>& sums) const {
    if (!patches_.pools) return;
#pragma unroll
    for (int i = 0; i < sums.count; ++i) {
      if (i % 4 >= 2) continue;
      const float in_column = fmaxf(sums.values[i], sums.values[i + 2]);
      sums.values[i] = fmaxf(in_column, __shfl_xor_sync(~0U, in_column, 4));
    }
  }

 private:
  /// The row of the tile whose address this lane gives when a fragment is loaded.
  __device__ int named_row(int band) const {
    return first_row_ + band * warpgroup_rows + lane_id() % 16;
  }

  __device__ void load_step(Fragment (&fragments)[Bands], std::uint32_t patch,
                            const unsigned (&taps)[Bands], const Patches::Step& step) const {
    // The copy engine swizzles a pixel's 16-byte pieces by the number of their 128-byte line.
    const std::uint32_t pieces = layer_.layout.chunk_channels() * 2 - 16;
#pragma unroll
    for (int band = 0; band < Bands; ++band) {
      const std::uint32_t plain = patch + step.offset + window_offsets_[band];
      const std::uint32_t address = plain ^ (plain >> 3 & pieces);
      // A masked tap reads zeros from the bank that it would have used, so as not to clash.
      const bool inside = (taps[band] & step.tap) != 0;
      load_fragment(fragments[band], inside ? address : zeros_ | address % line_bytes);
    }
  }

  const Layer& layer_;
  const Patches& patches_;
  std::uint32_t zeros_;
  int first_row_;
  int window_offsets_[Bands];
};

}  // namespace

Entry<ConvArguments> halo_conv(int tile) { return conv_for_tile<HaloReader>(tile, AllTiles()); }

}  // namespace tercel::cuda::hopper
