#pragma once

#include "cpu/blocks.h"
#include "ops/pointwise.h"

namespace tercel::cpu {

/// Takes a block through the steps of a Pointwise, in scratch space that stays in the cache.
class StepRunner {
 public:
  StepRunner() = default;
  StepRunner(Index block_elements, ScratchPlan& plan)
      : running_(plan.reserve(block_elements)),
        operand_(plan.reserve(block_elements)),
        repeated_(plan.reserve(block_elements)) {}

  /// `input(i)` gives a block of each input. The result is in `output` if that takes floats and
  /// there was any work, and else in the input or the scratch.
  template <class Input>
  Rows<const float> run(const Microkernels& micro, std::span<const PointwiseStep> steps,
                        Input input, const Block* output, Scratch scratch) const {
    const Block first = input(0);
    const Rows<float> running{running_.in(scratch), first.extent.columns};
    const Rows<float> last = output != nullptr ? output->place(running.data) : running;
    // A repeated row is read once, and the first step must not write over it.
    const bool is_in_place = steps.empty() && output != nullptr && output->has_dense_floats();
    Rows<const float> x = first.read(micro, first.row_stride == 0 ? repeated_.in(scratch)
                                            : is_in_place         ? last.data
                                                                  : running.data);
    for (const PointwiseStep& step : steps) {
      const Rows<float> y = &step == &steps.back() ? last : running;
      if (step.operand < 0) {
        micro.unary(step.unary, x, y, first.extent);
      } else {
        const BinaryOperand own = x;
        const BinaryOperand other = input(step.operand).read_operand(micro, operand_.in(scratch));
        micro.binary(step.binary, step.swapped ? other : own, step.swapped ? own : other, y,
                     first.extent);
      }
      x = y;
    }
    return x;
  }

 private:
  Slot<float> running_;
  Slot<float> operand_;
  Slot<float> repeated_;
};

}  // namespace tercel::cpu
