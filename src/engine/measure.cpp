#include "engine/measure.h"

#include <algorithm>
#include <random>

#include "base/stopwatch.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/quantized.h"

namespace tercel {
namespace {

/// Enough GPU runs between two events to hide the cost of the events.
constexpr int runs_per_sample = 20;

Latency sample_for(double duration, const std::function<double()>& sample) {
  std::vector<double> samples;
  for (const Stopwatch watch; samples.size() < 3 || watch.seconds() < duration;) {
    samples.push_back(sample());
  }
  return Latency::of(std::move(samples));
}

Index bytes_of(const Value* value, DType weights_dtype) {
  if (value == nullptr || !value->type) return 0;
  if (value->view) return value->size() * size_of(value->view->dtype);
  // Other values without a view are weights that a kernel has packed, or stay inside a chain.
  if (!value->constant) return 0;
  return value->size() * size_of(is_float(value->dtype()) ? weights_dtype : value->dtype());
}

Shape shape_of(const Value* value) {
  return value != nullptr && value->type ? value->shape() : Shape();
}

}  // namespace

double flops_of(const Node& node) {
  if (!node.has_fixed_types()) return 0;
  const auto twice = [](Index a, Index b) {
    return 2 * static_cast<double>(a) * static_cast<double>(b);
  };
  if (node.as<Conv>() || node.as<QuantizedConv>() || node.as<Linear>()) {
    const auto filter = std::span(node.input(weights_input)->shape()).subspan(1);
    return twice(node.output()->size(), element_count(filter));
  }
  if (node.as<MatMul>() != nullptr) {
    return twice(node.output()->size(), node.input(0)->shape().back());
  }
  if (node.as<Attention>() != nullptr) {
    const Value& keys = *node.input(1);
    return twice(node.input(0)->size() + node.output()->size(), keys.shape()[keys.rank() - 2]);
  }
  return 0;
}

std::vector<Tensor> random_inputs(const TensorTypes& types) {
  std::minstd_rand random(1);
  std::uniform_real_distribution<float> unit;
  std::vector<Tensor> inputs;
  for (const TensorType& type : types) {
    const bool is_byte = type.dtype == DType::u8 || type.dtype == DType::i8;
    Tensor values({DType::f32, type.shape});
    for (float& value : values.mutable_values<float>()) {
      value = is_float(type.dtype) ? unit(random) : is_byte ? unit(random) * 256 : 1;
      if (type.dtype == DType::i8) value -= 128;
    }
    inputs.push_back(values.cast(type.dtype));
  }
  return inputs;
}

Latency Latency::of(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const std::size_t count = seconds.size();
  return {seconds.front(), seconds[count / 2], seconds[count * 99 / 100], count};
}

void wait_for_device(Session& session) { session.executor().wait(); }

double gpu_compute_seconds(Session& session) {
  const std::vector<Step>& steps = session.plan().steps;
  if (std::ranges::all_of(steps, [](const Step& step) { return step.kernel != nullptr; })) {
    return session.executor().time(0, steps.size(), runs_per_sample);
  }
  return seconds_for([&] {
    session.compute();
    wait_for_device(session);
  });
}

Timings measure(Runner& runner, std::span<const TensorView> inputs, bool on_gpu, double duration) {
  const auto whole_run = [&] { return seconds_for([&] { runner.run(inputs, Memory::host); }); };
  runner.session().executor().keep_inputs();
  sample_for(duration / 10, whole_run);
  Timings timings;
  if (!on_gpu) {
    timings.compute = timings.end_to_end = sample_for(duration, whole_run);
    return timings;
  }

  Session& session = runner.session();
  const auto sample_slices = [&](double share, const std::function<double(Index slice)>& sample) {
    return sample_for(duration * share, [&] {
      double total = 0;
      for (Index slice = 0; slice < runner.program().slices; ++slice) total += sample(slice);
      return total;
    });
  };
  timings.compute =
      sample_slices(0.7, [&](Index /*slice*/) { return gpu_compute_seconds(session); });
  timings.upload = sample_slices(0.05, [&](Index slice) {
    return seconds_for([&] {
      runner.set_slice(inputs, slice);
      wait_for_device(session);
    });
  });
  timings.download = sample_slices(0.05, [&](Index /*slice*/) {
    session.compute();
    wait_for_device(session);
    return seconds_for([&] { session.fetch_outputs(); });
  });
  timings.end_to_end = sample_for(duration * 0.2, whole_run);
  return timings;
}

Index weight_bytes(const Plan& plan) {
  std::set<const Value*> counted;
  Index total = 0;
  for (const Node& node : plan.graph.nodes()) {
    for (const Value* input : node.inputs) {
      if (input == nullptr || !input->constant || !counted.insert(input).second) continue;
      total += bytes_of(input, plan.backend->traits().dtype);
    }
  }
  for (const Step& step : plan.steps) {
    for (const auto& body : step.bodies) total += weight_bytes(*body);
  }
  return total;
}

std::vector<StepProfile> profile(Session& session) {
  const Plan& plan = session.plan();
  const DType weights_dtype = plan.backend->traits().dtype;
  const std::vector<double> seconds = session.profile(runs_per_sample);
  std::vector<StepProfile> rows;
  for (const Step& step : plan.steps) {
    StepProfile row{.kernel = step.kernel ? step.kernel->name() : "host",
                    .input = shape_of(step.nodes.front()->input(0)),
                    .output = shape_of(step.nodes.back()->output()),
                    .seconds = seconds[rows.size()]};
    for (const Node* node : step.nodes) {
      row.nodes.push_back(node->name);
      row.operators.push_back(node->source.op_type);
      row.flops += flops_of(*node);
      for (const Value* value : node->inputs) row.bytes += bytes_of(value, weights_dtype);
      for (const Value* value : node->outputs) row.bytes += bytes_of(value, weights_dtype);
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace tercel
