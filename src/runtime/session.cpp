#include "runtime/session.h"

#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "ops/control.h"
#include "ops/interpreter.h"
#include "ops/keep_rows.h"
#include "runtime/streamed_executor.h"

namespace tercel {

Session::Session(std::shared_ptr<const Plan> plan)
    : plan_(std::move(plan)),
      executor_(plan_->backend->create_executor(*plan_)),
      outputs_(plan_->graph.outputs().size()) {
  if (plan_->create_late_runner) late_runner_ = plan_->create_late_runner();
  for (const Step& step : plan_->steps) {
    for (const auto& body : step.bodies) {
      // What a loop captures is set once, for all its trips.
      (bodies_[body.get()] = std::make_unique<Session>(body))->executor().keep_inputs();
    }
  }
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
    if (last < steps.size()) run_on_host(steps[last]);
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
                                  : seconds_for([&] { run_on_host(step); }));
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

TensorView Session::lend(const Value& value) {
  if (!value.view || value.constant) return (host_values_[&value] = read(value)).view();
  const bool has_addresses = dynamic_cast<StreamedExecutor*>(executor_.get()) != nullptr;
  const Memory memory = has_addresses ? Memory::device : Memory::host;
  return {executor_->read(value.view->buffer, memory) + value.view->byte_offset(), value.dtype(),
          value.shape(), memory};
}

std::vector<Tensor> Session::run_bodies(const Step& step) {
  const Node& node = *step.nodes.front();
  const Control& control = *node.as<Control>();
  std::vector<Tensor> own(control.first_captured());
  for (std::size_t i = 0; i < own.size(); ++i) own[i] = read(*node.input(i));
  bool has_captured = false;
  const auto run = [&](std::size_t index, const std::vector<Tensor>& arguments) {
    std::vector<TensorView> inputs;
    inputs.reserve(node.inputs.size());
    for (const Tensor& argument : arguments) inputs.push_back(argument.view());
    if (!std::exchange(has_captured, true)) {
      for (const Value* captured : std::span(node.inputs).subspan(own.size()))
        inputs.push_back(lend(*captured));
    }
    Session& body = *bodies_.at(step.bodies[index].get());
    body.set_inputs(inputs);
    body.compute();
    reference_seconds_ += body.reference_seconds_;
    std::vector<Tensor> results;
    for (const TensorView& output : body.fetch_outputs())
      results.emplace_back(TensorType{output.dtype, output.shape}, output.data, nullptr);
    return results;
  };
  return in_context([&] { return node.describe(); },
                    [&] { return control.drive(own, run, rooms_[&step]); });
}

/// An absent one is in its buffer already.
std::vector<Tensor> Session::results_of(const Step& step) {
  const Node& node = *step.nodes.front();
  if (!step.bodies.empty()) return run_bodies(step);
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs)
    inputs.push_back(input != nullptr ? read(*input) : Tensor());
  if (const auto* spare = node.as<AddSpareRows>(); spare != nullptr && node.output()->view) {
    const Tensor flags = spare->flags_for(inputs[0]);
    if (inputs[0].size() > 0) executor_->write(node.output()->view->buffer, inputs[0].bytes());
    return {Tensor(), flags};
  }
  if (auto late = late_runner_ ? late_runner_(node, inputs) : std::nullopt) return *late;
  const Stopwatch watch;
  std::vector<Tensor> results = run_node(node, std::move(inputs));
  if (is_on_reference(step)) reference_seconds_ += watch.seconds();
  return results;
}

void Session::run_on_host(const Step& step) {
  const std::vector<Tensor> results = results_of(step);
  const std::vector<Value*>& outputs = step.nodes.front()->outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr || !results[i]) continue;
    host_values_[outputs[i]] = results[i];
    if (outputs[i]->view) executor_->write(outputs[i]->view->buffer, results[i].bytes());
  }
}

}  // namespace tercel
