// A chain of element-wise steps runs over one block at a time, which stays in the L1 cache.

#include "ops/pointwise.h"

#include "cpu/blocks.h"
#include "cpu/kernels.h"

namespace tercel::cpu {
namespace {

constexpr Index block_elements = 2048;

/// The axis that should be a block's rows, given that the last is its columns: one along which an
/// input that has to be transposed is adjacent, or else the next to last.
Index row_axis(const std::vector<Layout>& layouts) {
  const Index last = layouts.front().rank() - 1;
  for (const Layout& layout : layouts) {
    if (layout.strides[last] == 0 || layout.strides[last] == 1) continue;
    const Index adjacent = std::ranges::find(layout.strides, 1) - layout.strides.begin();
    if (adjacent < last) return adjacent;
  }
  return last - 1;
}

/// The views of the output and then the inputs, in one shape whose last two axes form the blocks.
std::vector<View> aligned_views(const Node& node) {
  std::vector<View> views = {node.output()->view.value()};
  for (const Value* input : node.inputs) views.push_back(input->view.value());
  std::vector<Layout> layouts(views.size());
  std::ranges::transform(views, layouts.begin(),
                         [&](const View& view) { return view.broadcast_to(views[0].shape); });
  layouts = merge_axes(std::move(layouts));
  for (Layout& layout : layouts) {
    if (layout.rank() == 1) layout = layout.broadcast_to({1, layout.shape[0]});
  }
  const Index rows = row_axis(layouts);
  for (std::size_t i = 0; i < views.size(); ++i) {
    Layout& layout = layouts[i];
    std::swap(layout.shape[rows], layout.shape[layout.rank() - 2]);
    std::swap(layout.strides[rows], layout.strides[layout.rank() - 2]);
    views[i] = views[i].with(layout);
  }
  return views;
}

class PointwiseKernel final : public CpuKernel {
 public:
  PointwiseKernel(const Target& target, const Node& node)
      : micro_(target.micro), steps_(node.as<Pointwise>()->steps), views_(aligned_views(node)) {
    const Shape& shape = views_[0].shape;
    matrix_ = {shape[shape.size() - 2], shape.back()};
    // A transposition should use whole cache lines on both sides.
    const bool transposes = std::ranges::any_of(views_, [](const View& view) {
      return view.strides.back() > 1 && view.strides[view.rank() - 2] == 1;
    });
    const Index least_rows = transposes ? std::min<Index>(matrix_.rows, 32) : 1;
    block_.columns = std::min(matrix_.columns, block_elements / least_rows / 16 * 16);
    block_.rows = std::min(matrix_.rows, block_elements / block_.columns);
    if (transposes && block_.rows < matrix_.rows) block_.rows -= block_.rows % 16;
    grid_ = {ceil_div(matrix_.rows, block_.rows), ceil_div(matrix_.columns, block_.columns)};

    const Index elements = element_count(shape);
    blocks_ = elements / (matrix_.rows * matrix_.columns) * grid_.rows * grid_.columns;
    tasks_ = task_count(target, blocks_, elements);
  }

  std::string name() const override { return steps_.empty() ? "copy" : "pointwise"; }

  void run(const Frame& frame) const override {
    frame.for_each(tasks_, [&](Index task, Scratch scratch) {
      const Range blocks = Range{0, blocks_}.part(task, tasks_);
      for (Index block = blocks.begin; block < blocks.end; ++block) {
        run_block(frame, block, scratch);
      }
    });
  }

 private:
  void run_block(const Frame& frame, Index index, Scratch scratch) const {
    const Index column = index % grid_.columns * block_.columns;
    const Index row = index / grid_.columns % grid_.rows * block_.rows;
    const Index matrix = index / grid_.columns / grid_.rows;
    const Extent extent{std::min(block_.rows, matrix_.rows - row),
                        std::min(block_.columns, matrix_.columns - column)};
    const auto block_of = [&](const View& view) {
      const Index axes = view.rank() - 2;
      const Index within = row * view.strides[axes] + column * view.strides[axes + 1];
      return Block(frame, view, offset_at(view, axes, matrix) + within, extent);
    };

    const Block output = block_of(views_[0]);
    const Rows<float> running{running_.in(scratch), extent.columns};
    const Block first = block_of(views_[1]);
    // A repeated row is read once, and the first step must not write over it.
    const Slot<float> spare = first.row_stride == 0 ? repeated_ : running_;
    Rows<const float> x = first.read(micro_, spare.in(scratch));
    for (const PointwiseStep& step : steps_) {
      const Rows<float> y = &step == &steps_.back() ? output.place(running.data) : running;
      if (step.operand < 0) {
        micro_.unary(step.unary, x, y, extent);
      } else {
        const auto other = block_of(views_[1 + step.operand]).read(micro_, operand_.in(scratch));
        micro_.binary(step.binary, step.swapped ? other : x, step.swapped ? x : other, y, extent);
      }
      x = y;
    }
    output.write(micro_, x);
  }

  const Microkernels& micro_;
  std::vector<PointwiseStep> steps_;
  std::vector<View> views_;
  Extent matrix_;
  Extent block_;
  Extent grid_;  ///< The blocks in a matrix.
  Index blocks_;
  Index tasks_;
  Slot<float> running_ = scratch_plan.reserve(block_elements);
  Slot<float> operand_ = scratch_plan.reserve(block_elements);
  Slot<float> repeated_ = scratch_plan.reserve(block_elements);
};

}  // namespace

std::unique_ptr<CpuKernel> compile_pointwise(const Target& target, const Node& node) {
  return std::make_unique<PointwiseKernel>(target, node);
}

}  // namespace tercel::cpu
