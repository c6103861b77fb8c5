#include "runtime/session.h"

#include "base/error.h"
#include "base/stopwatch.h"

namespace tercel {

Session::Session(std::shared_ptr<const Plan> plan)
    : plan_(std::move(plan)),
      executor_(plan_->backend->create_executor(*plan_)),
      outputs_(plan_->graph.outputs().size()) {
  if (plan_->create_late_runner) late_runner_ = plan_->create_late_runner();
}

void Session::set_inputs(std::span<const TensorView> inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    executor_->set_input(plan_->graph.inputs()[i]->view.value().buffer, inputs[i]);
  }
}

void Session::compute() {
  const std::vector<Step>& steps = plan_->steps;
  const Stopwatch watch;
  reference_seconds_ = 0;
  for (std::size_t first = 0; first < steps.size();) {
    std::size_t last = first;
    while (last < steps.size() && steps[last].kernel) ++last;
    if (last > first) executor_->run(first, last);
    if (last < steps.size()) run_on_host(*steps[last].nodes.front());
    first = last + 1;
  }
  plan_->files.expect_unchanged();

  constexpr double noticeable_seconds = 2e-3;
  constexpr double noticeable_share = 0.2;
  if (reference_seconds_ < noticeable_seconds || !plan_->on_slow_host || has_reported_host_) return;
  has_reported_host_ = reference_seconds_ > noticeable_share * watch.seconds();
  if (has_reported_host_) plan_->on_slow_host();
}

const std::vector<TensorView>& Session::fetch_outputs(Memory memory) {
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Value& value = *plan_->graph.outputs()[i].value;
    TensorView& output = outputs_[i];
    if (value.view && !value.constant) {
      output.data = executor_->read(value.view->buffer, memory) + value.view->byte_offset();
      output.dtype = value.dtype();
      output.shape = value.shape();
      output.memory = memory;
    } else {
      output = (host_values_[&value] = read(value)).view();
    }
  }
  return outputs_;
}

std::vector<double> Session::profile(int repeats) {
  std::vector<double> seconds;
  for (std::size_t i = 0; i < plan_->steps.size(); ++i) {
    const Step& step = plan_->steps[i];
    seconds.push_back(step.kernel ? executor_->time(i, i + 1, repeats)
                                  : seconds_for([&] { run_on_host(*step.nodes.front()); }));
  }
  return seconds;
}

Tensor Session::read(const Value& value) {
  if (value.constant) return value.constant.aligned();
  if (const auto held = host_values_.find(&value); held != host_values_.end()) return held->second;
  const View& view = value.view.value();
  const Index elements = plan_->buffers[view.buffer].bytes / size_of(view.dtype);
  const Tensor buffer({view.dtype, {elements}}, executor_->read(view.buffer, Memory::host),
                      nullptr);
  return buffer.gathered(view).cast(value.dtype());
}

void Session::run_on_host(const Node& node) {
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs)
    inputs.push_back(input != nullptr ? read(*input) : Tensor());
  std::optional<std::vector<Tensor>> late =
      late_runner_ ? late_runner_(node, inputs) : std::nullopt;
  const Stopwatch watch;
  const std::vector<Tensor> results =
      late ? std::move(*late)
           : in_context(node.describe(), [&] { return evaluate(*node.op, std::move(inputs)); });
  reference_seconds_ += watch.seconds();

  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const Value* output = node.outputs[i];
    if (output == nullptr) continue;
    if (i >= results.size()) fail("{}: the operator has no output {}", node.describe(), i);
    host_values_[output] = results[i];
    if (output->view) executor_->write(output->view->buffer, results[i].bytes());
  }
}

}  // namespace tercel
