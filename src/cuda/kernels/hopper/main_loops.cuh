#pragma once

// The ways in which a warpgroup of a convolution works through the depth. conv.cuh says what a
// Reader is.

#include "cuda/kernels/float_sums.cuh"
#include "cuda/kernels/hopper/copy_engine.cuh"
#include "cuda/kernels/hopper/wgmma.cuh"

namespace tercel::cuda::hopper {

/// Starts the products of one block of the depth.
template <class WarpSums, class Reader>
__device__ void start_block(WarpSums& sums, const Reader& reader, Operand a, Operand b, int block) {
#pragma unroll
  for (int step = 0; step < 4; ++step) {
#pragma unroll
    for (int band = 0; band < WarpSums::bands; ++band) {
      wgmma(sums.band(band), a.advanced(reader.operand_offset(band, block, step)),
            b.advanced(step * 32));
    }
  }
}

/// Gives each stage back as soon as the products of the next are under way.
template <class WarpSums, class Reader>
__device__ void multiply_in_rings(WarpSums& sums, const Layer& layer, const Reader& reader,
                                  Ring& inputs, Ring& weights, int units) {
  const Operand a = reader.first_operand(inputs.start());
  const Operand b(weights.start());
#pragma unroll 1
  do {
    inputs.await_data();
    int block = 0;
#pragma unroll 1
    do {
      weights.await_data();
      begin_products();
      start_block(sums, reader, a.advanced(inputs.offset()), b.advanced(weights.offset()), block);
      commit_products();
      await_products<1>();
      inputs.release_previous();
      weights.release_previous();
      weights.advance();
    } while (++block < Reader::blocks_in_unit(layer));
    inputs.advance();
  } while (--units > 0);
  await_products<0>();
  inputs.release_previous();
  weights.release_previous();
}

/// For a block that has room for all that it reads, and whose weights have arrived. A lone warp
/// takes twice as long to keep the rings' books as a small tile takes to multiply.
template <int Columns, class WarpSums, class Reader>
__device__ void multiply_straight(WarpSums& sums, const ConvArguments& arguments,
                                  const Reader& reader, const Ring& inputs, const Ring& weights,
                                  int units) {
  Operand a = reader.first_operand(inputs.start());
  Operand b(weights.start());
  int unit = 0;
#pragma unroll 1
  do {
    inputs.await_first_data(unit);
    int block = 0;
#pragma unroll 1
    do {
      begin_products();
      start_block(sums, reader, a, b, block);
      commit_products();
      b = b.advanced(Columns * line_bytes);
    } while (++block < Reader::blocks_in_unit(arguments.layer));
    a = a.advanced(arguments.input_stage_bytes);
  } while (++unit < units);
  await_products<0>();
}

/// Floats pass through registers to be split. While one warpgroup does that, the other multiplies.
template <int Columns, class Reader>
__device__ void multiply_floats(FloatSums<1, Columns>& sums, const Layer& layer,
                                const Reader& reader, Ring& inputs, Ring& weights,
                                const Turns& turns, int units) {
  const int blocks = Reader::blocks_in_unit(layer);
  float products[Columns / 2] = {};
  int block = 0;
#pragma unroll 1
  for (int left = units * blocks; left > 0; --left) {
    if (block == 0) inputs.await_data();
    SplitRows<2> a;
    a.load([&](int step) { return reader.row_address(inputs.address(), block, step); });

    // A line of weights has 16 leading parts, their trailing parts, and the same again.
    const Operand b(weights.address());
    weights.await_data();
    pin(a.leading);
    pin(a.trailing);
    turns.take();
    if (layer.rounds_floats) {
      begin_products();
      wgmma<false>(products, a.leading[0], b);
      wgmma(products, a.leading[1], b.advanced(64));
      commit_products();
      turns.pass();
      await_products<0>();
    } else {
      begin_products();  // The small products first, where rounding them costs nothing.
      wgmma<false>(products, a.trailing[0], b);
      wgmma(products, a.trailing[1], b.advanced(64));
      wgmma(products, a.leading[0], b.advanced(32));
      wgmma(products, a.leading[1], b.advanced(96));
      commit_products();
      wgmma(products, a.leading[0], b);
      wgmma(products, a.leading[1], b.advanced(64));
      commit_products();
      await_products<1>();
      turns.pass();
      await_products<0>();
    }
    pin(products);
    weights.advance();
    weights.release_previous();
    // No sooner: an arrival can overtake an `ldmatrix` that waits behind the last tile's stores.
    if (++block == blocks) {
      block = 0;
      inputs.advance();
      inputs.release_previous();
    }
    a.add_to(sums.values, products);
  }
}

}  // namespace tercel::cuda::hopper
