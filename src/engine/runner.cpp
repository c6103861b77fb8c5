#include "engine/runner.h"

#include "base/error.h"

namespace tercel {

Runner::Runner(Program program)
    : program_(std::move(program)),
      session_(program_.plan),
      joined_(program_.plan->graph.outputs().size()),
      joined_bytes_(joined_.size()) {
  for (const Value* input : program_.plan->graph.inputs()) {
    slice_.push_back({nullptr, input->dtype(), input->shape()});
  }
}

void Runner::set_slice(std::span<const TensorView> inputs, Index slice) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    TensorView& part = slice_[i];
    const bool is_cut = part.shape != inputs[i].shape;
    const Index offset = is_cut ? slice * element_count(part.shape) * size_of(part.dtype) : 0;
    part.data = static_cast<const std::byte*>(inputs[i].data) + offset;
    part.memory = inputs[i].memory;
  }
  session_.set_inputs(slice_);
}

const std::vector<TensorView>& Runner::run(std::span<const TensorView> inputs, Memory outputs) {
  for (Index slice = 0; slice < program_.slices; ++slice) {
    set_slice(inputs, slice);
    session_.compute();
    if (program_.slices == 1) return session_.fetch_outputs(outputs);
    const std::vector<TensorView>& parts = session_.fetch_outputs();
    for (std::size_t i = 0; i < parts.size(); ++i) append(i, parts[i], slice == 0);
  }
  return joined_;
}

void Runner::append(std::size_t output, const TensorView& part, bool is_first) {
  TensorView& whole = joined_[output];
  std::vector<std::byte>& bytes = joined_bytes_[output];
  const auto row = std::span(part.shape).subspan(part.shape.empty() ? 0 : 1);
  if (is_first) {
    whole.dtype = part.dtype;
    whole.shape.assign(1, 0);
    whole.shape.insert(whole.shape.end(), row.begin(), row.end());
    bytes.clear();
  } else if (!std::ranges::equal(row, std::span(whole.shape).subspan(1))) {
    fail(
        "output '{}' is {} for one image and {} for others, so they cannot be joined; run one "
        "image at a time",
        session_.plan().graph.outputs()[output].name, to_string(part.shape),
        to_string(whole.shape));
  }
  const auto* first = static_cast<const std::byte*>(part.data);
  bytes.insert(bytes.end(), first, first + element_count(part.shape) * size_of(part.dtype));
  whole.shape[0] += part.shape.empty() ? 1 : part.shape[0];
  whole.data = bytes.data();
}

}  // namespace tercel
