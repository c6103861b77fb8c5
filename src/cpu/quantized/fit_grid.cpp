// The range of each row, in one pass.

#include <bit>

#include "cpu/quantized/kernels.h"
#include "cpu/walk.h"
#include "ops/quantized.h"

namespace tercel::cpu {
namespace {

/// The largest of some floats that are not negative. Their bits have their order, with NaN on top.
class SharedMaximum {
 public:
  void add(float value) {
    const std::uint32_t bits = value <= 0 ? 0 : std::bit_cast<std::uint32_t>(std::abs(value));
    std::uint32_t held = bits_.load(std::memory_order_relaxed);
    while (held < bits && !bits_.compare_exchange_weak(held, bits)) {
    }
  }

  float value() const { return std::bit_cast<float>(bits_.load()); }

 private:
  std::atomic<std::uint32_t> bits_ = 0;
};

class FitGridKernel final : public CpuKernel {
 public:
  FitGridKernel(const Target& target, const Node& node)
      : micro_(target.micro),
        input_(node.input(0)->view.value()),
        output_(node.output()->view.value()),
        row_(target, {input_.sliced(0, 0, 1)}) {}

  std::string name() const override { return "fit grid"; }

  void run(const Frame& frame) const override {
    for (Index row = 0; row < input_.shape[0]; ++row) {
      SharedMaximum below;
      SharedMaximum above;
      row_.for_runs(frame, [&](const Walk::Starts& starts, Index count, Scratch /*unused*/) {
        const float* values = frame.at(input_) + row * input_.strides[0] + starts[0];
        RunBuffer<float> adjacent;
        if (row_.stride(0) != 1) {
          micro_.copy({values, 0, row_.stride(0)}, {adjacent.data(), count}, {1, count});
          values = adjacent.data();
        }
        const auto extreme = [&](Reduction which) {
          float result = 0;
          micro_.reduce(
              {.input = {values, count}, .output = {&result, 1}, .count = 1, .length = count},
              which);
          return result;
        };
        below.add(-extreme(Reduction::min));
        above.add(extreme(Reduction::max));
      });
      const auto [scale, zero] = grid_spanning(-below.value(), above.value());
      float* grid = frame.at(output_) + row * output_.strides[0];
      grid[0] = scale;
      grid[output_.strides[1]] = zero;
    }
  }

 private:
  const Microkernels& micro_;
  View input_;
  View output_;
  Walk row_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_fit_grid(const Target& target, const Node& node) {
  return std::make_unique<FitGridKernel>(target, node);
}

}  // namespace tercel::cpu
