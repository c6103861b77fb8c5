#pragma once

#include "cpu/kernel.h"

namespace tercel::cpu {

/// Multiplies rows by a computed matrix.
class RightFactor {
 public:
  struct Operands {
    const float* left;
    Index rows;
    Strided right;
    float scale;
    Rows<float> output;
  };

  virtual ~RightFactor() = default;
  virtual void multiply(const Operands& operands, Scratch scratch) const = 0;
};

/// For right factors that lie like the last two axes of `matrices`, and left ones of at most
/// `most_rows`, which are `left_stride` apart.
std::unique_ptr<RightFactor> make_right_factor(const Target& target, const Layout& matrices,
                                               Index most_rows, Index left_stride,
                                               ScratchPlan& plan);

}  // namespace tercel::cpu
