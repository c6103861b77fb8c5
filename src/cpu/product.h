#pragma once

#include <vector>

#include "cpu/kernel.h"

namespace tercel::cpu {

/// 0, stride, 2 stride...: the offsets of a matrix's rows or columns.
std::vector<Index> spaced_offsets(Index count, Index stride);

/// Runs products of one depth. A panel too deep for the L1 cache is taken a slab at a time, which
/// changes no bit of the result.
class Multiplier {
 public:
  Multiplier(const Microkernels& micro, Index depth, Index most_rows, ScratchPlan& plan);

  /// `product.upcoming` is fetched during the last slab, and may be longer than a slab.
  void multiply(Product product, Scratch scratch) const;

  /// A panel's row of zeros, for `Product::initial`.
  static Rows<const float> zeros();

 private:
  const Microkernels& micro_;
  Slot<float> partial_sums_;
};

}  // namespace tercel::cpu
