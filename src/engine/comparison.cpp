#include "engine/comparison.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "compiler/compiler.h"
#include "engine/runner.h"
#include "ops/interpreter.h"
#include "ops/reference.h"
#include "passes/pipeline.h"
#include "runtime/session.h"

namespace tercel {
namespace {

double relative_error(const Tensor& got, const Tensor& expected) {
  if (got.shape() != expected.shape()) return HUGE_VAL;
  const Reals actual = reals(got);
  const Reals wanted = reals(expected);
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (std::isfinite(wanted[i])) norm += wanted[i] * wanted[i];
    if (actual[i] == wanted[i] || (std::isnan(actual[i]) && std::isnan(wanted[i]))) continue;
    error += (actual[i] - wanted[i]) * (actual[i] - wanted[i]);
  }
  if (std::isnan(error)) return HUGE_VAL;
  return std::sqrt(norm > 0 ? error / norm : error);
}

/// In a quantised model the last bit of a sum can move a value by a whole step.
double default_tolerance(const Graph& graph, const Backend& backend) {
  const auto rounds_coarsely = [](const Node& node) {
    const Value* output = node.output();
    return node.source.op_type.ends_with("QuantizeLinear") ||
           (output != nullptr && output->type && is_float(output->dtype()) &&
            size_of(output->dtype()) == 2);
  };
  const BackendTraits& traits = backend.traits();
  return traits.dtype == DType::f16 || traits.rounds_floats ||
                 std::ranges::any_of(graph.nodes(), rounds_coarsely)
             ? 2e-2
             : 1e-4;
}

/// The values that can be read after a run, by the names that the model gave them.
std::unordered_map<std::string, const Value*> stored_values(const Plan& plan) {
  std::unordered_map<std::string, const Value*> stored;
  for (const Node& node : plan.graph.nodes()) {
    for (const Value* value : node.outputs) {
      if (value != nullptr && value->view && !value->name.ends_with("/part"))
        stored.emplace(value->name, value);
    }
  }
  return stored;
}

void run_once(Session& session, const std::vector<Tensor>& inputs) {
  session.set_inputs(views_of(inputs));
  session.compute();
  session.fetch_outputs();
}

}  // namespace

Comparison compare_with_reference(const Engine& engine, std::vector<Tensor> inputs,
                                  std::optional<double> tolerance) {
  LoadedModel& model = *LoadedModel::of(engine);
  const TensorTypes types = types_of(inputs);
  const Graph reference =
      in_context(model.path(), [&] { return specialize_for_batch(model.model(), types).graph; });
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = inputs[i].gathered(Layout::row_major(reference.inputs()[i]->shape()));
  }

  // The outputs come from the plan that users run, and the layers from one that keeps them all.
  Graph lowered = reference.clone();
  bound_rows(lowered, model.is_on_gpu());
  lower(lowered);
  Session real(model.compile(lowered.clone()));
  fuse(lowered);
  Session kept(compile(std::move(lowered), real.plan().backend, {.keep_values = true}));
  run_once(real, inputs);
  run_once(kept, inputs);

  Comparison result{tolerance.value_or(default_tolerance(reference, *real.plan().backend))};
  const auto stored = stored_values(kept.plan());
  const std::vector<Tensor> expected =
      interpret(reference, inputs, [&](const Value& value, const Tensor& contents) {
        const auto found = stored.find(value.name);
        if (found == stored.end()) return;
        ++result.layers;
        if (result.first_divergence) return;
        const double error = relative_error(kept.read(*found->second), contents);
        if (error > result.tolerance)
          result.first_divergence = {value.name, value.producer->describe(), error};
      });
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const auto& [name, value] = real.plan().graph.outputs()[i];
    result.outputs.push_back({name, "", relative_error(real.read(*value), expected[i])});
  }
  return result;
}

}  // namespace tercel
