#include "cpu/product.h"

namespace tercel::cpu {
namespace {

/// Half of a small L1 cache, or two thirds of one that comes with wide vectors.
Index slab_depth(const Microkernels& micro) { return micro.panel_width > 16 ? 128 : 256; }

}  // namespace

std::vector<Index> spaced_offsets(Index count, Index stride) {
  std::vector<Index> offsets(count);
  for (Index i = 0; i < count; ++i) offsets[i] = i * stride;
  return offsets;
}

Multiplier::Multiplier(const Microkernels& micro, Index depth, Index most_rows, ScratchPlan& plan)
    : micro_(micro),
      slabs_(ceil_div(depth, slab_depth(micro))),
      partial_sums_(plan.reserve(slabs_ > 1 ? most_rows * micro.panel_width : 0)) {}

void Multiplier::multiply_slabs(Product product, Scratch scratch) const {
  const Index width = round_up(product.columns, micro_.lanes);
  const Index most = slab_depth(micro_);
  product.upcoming_size = std::min(product.upcoming_size, most * micro_.panel_width);
  for (Index left = slabs_; left > 1; --left) {
    Product slab = product;
    slab.depth = round_up(product.depth / left, 16);
    slab.columns = width;
    slab.to = {.output = {partial_sums_.in(scratch), width}, .is_cached = true};
    slab.upcoming = product.b + slab.depth * width;
    slab.upcoming_size = product.upcoming_size > 0 ? slab.depth * width : 0;
    micro_.multiply(slab);
    product.depth -= slab.depth;
    product.depth_offsets += slab.depth;
    product.b = slab.upcoming;
    product.initial = slab.to.output;
  }
  micro_.multiply(product);
}

Rows<const float> Multiplier::zeros() {
  alignas(64) static constexpr float row[64] = {};
  return {row, 0};
}

}  // namespace tercel::cpu
