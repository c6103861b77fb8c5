// The range of each row, in one pass.

#include <bit>

#include "cpu/quantized/kernels.h"
#include "cpu/walk.h"
#include "ops/quantized.h"

namespace tercel::cpu {
namespace {

void raise_to(std::atomic<std::uint32_t>& largest, std::uint32_t value) {
  std::uint32_t held = largest.load(std::memory_order_relaxed);
  while (held < value && !largest.compare_exchange_weak(held, value)) {
  }
}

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
      std::atomic<std::uint32_t> below = 0;
      std::atomic<std::uint32_t> above = 0;
      row_.for_blocks(frame, [&](const Walk::Starts& starts, Extent extent, Scratch /*unused*/) {
        const auto add = [&](Rows<const float> values, Extent size) {
          const Span span = micro_.span_of(values, size);
          raise_to(below, span.below);
          raise_to(above, span.above);
        };
        const Rows<const float> block{frame.at(input_) + row * input_.strides[0] + starts[0],
                                      row_.row_stride(0)};
        if (row_.stride(0) == 1) return add(block, extent);
        for (Index i = 0; i < extent.rows; ++i)
          add({block[i], row_.stride(0)}, {extent.columns, 1});
      });
      const auto [scale, zero] =
          grid_spanning(-std::bit_cast<float>(below.load()), std::bit_cast<float>(above.load()));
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
