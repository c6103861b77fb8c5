// Softmax, layer norm and reductions, a block of whole lines at a time. A reduction may take its
// lines straight from a chain of element-wise steps, whose result is then never stored.

#include "ops/along_axis.h"

#include <array>

#include "cpu/kernels.h"
#include "cpu/pointwise_steps.h"

namespace tercel::cpu {
namespace {

constexpr Index line_block_elements = 4096;

/// A LogSoftmax goes over its lines as a softmax does.
AlongAxis function_of(const Node& node) {
  if (const auto* op = node.as<AlongAxis>()) return *op;
  AlongAxis softmax;
  softmax.axis = node.as<LogSoftmax>()->axis;
  return softmax;
}

class AlongAxisKernel final : public CpuKernel {
 public:
  AlongAxisKernel(const Target& target, const Node& node, const Node* before)
      : micro_(target.micro),
        op_(function_of(node)),
        softmax_(node.as<LogSoftmax>() ? micro_.log_softmax : micro_.softmax),
        output_(node.output()->view.value()),
        length_(node.input(0)->shape()[op_.axis]) {
    if (before != nullptr) steps_ = before->as<Pointwise>()->steps;
    const auto inputs = before != nullptr ? before->inputs : std::vector{node.input(0)};
    for (const Value* input : inputs)
      inputs_.push_back(input->view->with(input->view->broadcast_to(node.input(0)->shape())));
    arrange_lines(std::ranges::max_element(inputs, {}, &Value::size) - inputs.begin());

    block_lines_ = std::max<Index>(line_block_elements / length_, 1);
    // Whichever side has the lines side by side then takes whole cache lines.
    if (side_by_side_ || block_lines_ > 16) block_lines_ = round_up(block_lines_, 16);
    block_lines_ = std::min(block_lines_, lines_);
    matrices_ = node.input(0)->size() / length_ / lines_;
    blocks_ = matrices_ * ceil_div(lines_, block_lines_);
    tasks_ = task_count(target, blocks_, node.input(0)->size());

    // Rows that share a few sets of the cache would be fetched anew for each pass.
    const View& input = inputs_.front();
    copies_input_ = side_by_side_ && !op_.reduces() && length_ > 8 && input.dtype == DType::f32 &&
                    input.strides.rbegin()[1] % 128 == 0;
    const bool copies = steps_.empty() && (copies_input_ || Block::needs_spare(input));
    if (!steps_.empty()) runner_ = StepRunner(block_lines_ * length_, scratch_plan);
    const Index output_length = op_.reduces() ? 1 : length_;
    input_spare_ = scratch_plan.reserve(copies ? block_lines_ * length_ : 0);
    output_spare_ =
        scratch_plan.reserve(Block::needs_spare(output_) ? block_lines_ * output_length : 0);
    for (std::size_t i = 0; i < affine_.size(); ++i) {
      const Value* vector = node.input(1 + i);
      if (vector == nullptr) continue;
      affine_[i] = {vector->view->with(vector->view->broadcast_to({1, length_})),
                    scratch_plan.reserve(length_)};
    }
  }

  std::string name() const override {
    if (!steps_.empty()) return "pointwise + reduce";
    return op_.reduces()                           ? "reduce"
           : op_.function == AxisFunction::softmax ? "softmax"
                                                   : "layer norm";
  }

  void run(const Frame& frame) const override {
    frame.for_each(tasks_, [&](Index task, Scratch scratch) {
      const float* scale = read(frame, affine_[0], scratch);
      const float* bias = read(frame, affine_[1], scratch);
      const Range blocks = Range{0, blocks_}.part(task, tasks_);
      for (Index index = blocks.begin; index < blocks.end; ++index) {
        const Block output = block_of(frame, output_, index);
        const Lines lines{.input = read_lines(frame, index, scratch),
                          .output = output.place(output_spare_.in(scratch)),
                          .count = side_by_side_ ? output.extent.columns : output.extent.rows,
                          .length = length_,
                          .side_by_side = side_by_side_};
        apply(lines, scale, bias);
        output.write(micro_, lines.output);
      }
    });
  }

 private:
  /// Layer norm's scale or bias.
  struct Coefficients {
    View view;
    Slot<float> spare;
  };

  /// Chooses how blocks hold their lines, to suit the largest input.
  void arrange_lines(std::size_t largest) {
    std::vector<Layout> starts = {inputs_[largest].sliced(op_.axis, 0, 1),
                                  output_.sliced(op_.axis, 0, 1)};
    for (const View& input : inputs_) starts.push_back(input.sliced(op_.axis, 0, 1));
    starts = merge_axes(std::move(starts));
    lines_ = starts[0].shape.back();
    // A short line would leave lanes empty and then have to be folded across them.
    const bool is_adjacent = inputs_[largest].strides[op_.axis] == 1;
    const bool is_short = length_ <= 16 || (!op_.reduces() && length_ < 2 * micro_.lanes);
    side_by_side_ = lines_ > 1 && (!is_adjacent || (is_short && lines_ >= length_));
    interleaves_ = starts[1].rank() > 1 && starts[1].strides.rbegin()[1] < starts[1].strides.back();
    output_ = as_matrices(output_, starts[1]);
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      inputs_[i] = as_matrices(inputs_[i], starts[2 + i]);
  }

  Rows<const float> read_lines(const Frame& frame, Index index, Scratch scratch) const {
    const auto input = [&](int i) { return block_of(frame, inputs_[i], index); };
    if (!steps_.empty()) return runner_.run(micro_, steps_, input, nullptr, scratch);
    float* const spare = input_spare_.in(scratch);
    return copies_input_ ? input(0).copy(micro_, spare) : input(0).read(micro_, spare);
  }

  /// `view` with the lines' axis and the last axis of their `starts` at the end.
  View as_matrices(const View& view, Layout starts) const {
    const Index at = starts.rank() - (side_by_side_ ? 1 : 0);
    starts.shape.insert(starts.shape.begin() + at, view.shape[op_.axis]);
    starts.strides.insert(starts.strides.begin() + at, view.strides[op_.axis]);
    return view.with(std::move(starts));
  }

  Block block_of(const Frame& frame, const View& view, Index index) const {
    const Index axes = view.rank() - 2;
    const Index per_matrix = ceil_div(lines_, block_lines_);
    const Index matrix = interleaves_ ? index % matrices_ : index / per_matrix;
    const Index first = (interleaves_ ? index / matrices_ : index % per_matrix) * block_lines_;
    const Index count = std::min(block_lines_, lines_ - first);
    const Index offset =
        offset_at(view, axes, matrix) + first * view.strides[side_by_side_ ? axes + 1 : axes];
    return {frame, view, offset,
            side_by_side_ ? Extent{view.shape[axes], count} : Extent{count, view.shape.back()}};
  }

  const float* read(const Frame& frame, const std::optional<Coefficients>& coefficients,
                    Scratch scratch) const {
    if (!coefficients) return nullptr;
    const Block block(frame, coefficients->view, 0, {1, length_});
    return block.read(micro_, coefficients->spare.in(scratch)).data;
  }

  void apply(const Lines& lines, const float* scale, const float* bias) const {
    switch (op_.function) {
      case AxisFunction::softmax: return softmax_(lines);
      case AxisFunction::layer_norm: return micro_.layer_norm(lines, op_.epsilon, scale, bias);
      case AxisFunction::sum: return micro_.reduce(lines, Reduction::sum);
      case AxisFunction::mean: return micro_.reduce(lines, Reduction::mean);
      case AxisFunction::max: return micro_.reduce(lines, Reduction::max);
      case AxisFunction::min: return micro_.reduce(lines, Reduction::min);
    }
  }

  const Microkernels& micro_;
  AlongAxis op_;
  void (*softmax_)(const Lines&);
  std::vector<PointwiseStep> steps_;
  StepRunner runner_;
  std::vector<View> inputs_;  ///< Those of the steps, if there are any.
  View output_;
  std::array<std::optional<Coefficients>, 2> affine_;
  Index length_;
  Index lines_;  ///< In one matrix.
  Index matrices_;
  bool interleaves_;  ///< The output's matrices may share cache lines, which threads should not.
  bool side_by_side_;
  bool copies_input_;
  Index block_lines_;
  Index blocks_;
  Index tasks_;
  Slot<float> input_spare_;
  Slot<float> output_spare_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_along_axis(const Target& target, const Node& node) {
  return std::make_unique<AlongAxisKernel>(target, node, nullptr);
}

bool starts_with_steps_and_reduction(Chain chain) {
  constexpr Index longest_line = 4 * line_block_elements;
  if (chain.size() < 2) return false;
  const auto* steps = chain[0]->as<Pointwise>();
  const auto* op = chain[1]->as<AlongAxis>();
  return steps != nullptr && !steps->steps.empty() && op != nullptr && op->reduces() &&
         is_float(chain[0]->output()->dtype()) &&
         chain[0]->output()->shape()[op->axis] <= longest_line;
}

std::unique_ptr<CpuKernel> compile_steps_and_reduction(const Target& target, Chain chain) {
  return std::make_unique<AlongAxisKernel>(target, *chain[1], chain[0]);
}

}  // namespace tercel::cpu
