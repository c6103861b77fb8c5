// A chain of element-wise steps runs over one block at a time, which stays in the L1 cache.

#include "ops/pointwise.h"

#include "cpu/kernels.h"
#include "cpu/pointwise_steps.h"
#include "cpu/tiling.h"

namespace tercel::cpu {
namespace {

/// The last steps of a chain, if they put floats on a grid of bytes: clip(round(x / scale) + zero).
/// Every quantised layer waits for them, so they take one pass instead of five.
struct Rounding {
  std::size_t steps;
  int scale_operand;
  int zero_operand = -1;  ///< Or else it is `zero`.
  float zero = 0;

  static std::optional<Rounding> of(const Node& node) {
    const std::vector<PointwiseStep>& chain = node.as<Pointwise>()->steps;
    auto step = chain.rbegin();
    const auto take_unary = [&](UnaryKind kind) {
      return step != chain.rend() && step->operand < 0 && step->unary.kind == kind ? &step++->unary
                                                                                   : nullptr;
    };
    const auto take_operand = [&](BinaryKind kind) {
      const bool is_there =
          step != chain.rend() && step->operand >= 0 && step->binary == kind && !step->swapped;
      return is_there ? step++->operand : -1;
    };
    const Unary* clip = take_unary(UnaryKind::clip);
    if (node.output()->dtype() != DType::u8 || clip == nullptr || clip->alpha != 0 ||
        clip->beta != 255) {
      return std::nullopt;
    }
    Rounding found{.zero_operand = take_operand(BinaryKind::add)};
    if (const Unary* shift = found.zero_operand < 0 ? take_unary(UnaryKind::affine) : nullptr) {
      if (shift->alpha != 1) return std::nullopt;
      found.zero = shift->beta;
    }
    if (take_unary(UnaryKind::round) == nullptr) return std::nullopt;
    found.scale_operand = take_operand(BinaryKind::divide);
    found.steps = step - chain.rbegin();
    return found.scale_operand >= 0 ? std::optional(found) : std::nullopt;
  }
};

/// The value that all of a block's elements have, if they are one float.
std::optional<float> only_value(const Block& block) {
  const bool is_one = block.dtype == DType::f32 && block.column_offsets == nullptr &&
                      (block.row_stride == 0 || block.extent.rows == 1) && block.column_stride == 0;
  return is_one ? std::optional(*reinterpret_cast<const float*>(block.data)) : std::nullopt;
}

class PointwiseKernel final : public CpuKernel {
 public:
  PointwiseKernel(const Target& target, const Node& node)
      : micro_(target.micro),
        steps_(node.as<Pointwise>()->steps),
        rounding_(Rounding::of(node)),
        tiling_(node, steps_.empty()),
        tasks_(task_count(target, tiling_.size(), node.output()->size())) {}

  std::string name() const override { return steps_.empty() ? "copy" : "pointwise"; }

  void run(const Frame& frame) const override {
    frame.for_each(tasks_, [&](Index task, Scratch scratch) {
      const Range blocks = Range{0, tiling_.size()}.part(task, tasks_);
      for (Index block = blocks.begin; block < blocks.end; ++block) {
        run_block(frame, tiling_[block], scratch);
      }
    });
  }

 private:
  struct ByteGrid {
    float scale;
    float zero;
  };

  /// What `rounding_` does to this block, if the micro-kernel can do that.
  std::optional<ByteGrid> grid_of(const Frame& frame, const Tiling::Place& place) const {
    if (!rounding_) return std::nullopt;
    const auto operand = [&](int i) { return only_value(tiling_.block(frame, 1 + i, place)); };
    const std::optional<float> scale = operand(rounding_->scale_operand);
    const std::optional<float> zero =
        rounding_->zero_operand < 0 ? rounding_->zero : operand(rounding_->zero_operand);
    if (!scale || !zero || *zero != static_cast<float>(convert<Byte>(*zero))) return std::nullopt;
    return ByteGrid{*scale, *zero};
  }

  void run_block(const Frame& frame, const Tiling::Place& place, Scratch scratch) const {
    const Block output = tiling_.block(frame, 0, place);
    const std::optional<ByteGrid> grid =
        output.has_byte_rows() ? grid_of(frame, place) : std::nullopt;
    const auto steps =
        std::span(steps_).first(steps_.size() - (grid && rounding_ ? rounding_->steps : 0));

    const auto input = [&](int i) { return tiling_.block(frame, 1 + i, place); };
    const Rows<const float> x = runner_.run(micro_, steps, input, &output, scratch);
    if (!grid) return output.write(micro_, x);
    micro_.quantize(grid->scale, grid->zero, x,
                    {reinterpret_cast<Byte*>(output.data), output.row_stride}, place.extent);
  }

  const Microkernels& micro_;
  std::vector<PointwiseStep> steps_;
  std::optional<Rounding> rounding_;
  Tiling tiling_;
  Index tasks_;
  StepRunner runner_{Tiling::block_elements, scratch_plan};
};

}  // namespace

std::unique_ptr<CpuKernel> compile_pointwise(const Target& target, const Node& node) {
  return std::make_unique<PointwiseKernel>(target, node);
}

}  // namespace tercel::cpu
