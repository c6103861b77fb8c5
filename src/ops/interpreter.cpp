#include "ops/interpreter.h"

#include <unordered_map>

#include "base/error.h"

namespace tercel {

std::vector<Tensor> run_node(const Node& node, std::vector<Tensor> inputs) {
  return in_context([&] { return node.describe(); },
                    [&] {
                      std::vector<Tensor> results = evaluate(*node.op, std::move(inputs));
                      for (std::size_t i = results.size(); i < node.outputs.size(); ++i) {
                        if (node.outputs[i] != nullptr) fail("the operator has no output {}", i);
                      }
                      return results;
                    });
}

std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs,
                              const ValueObserver& observe) {
  if (inputs.size() != graph.inputs().size()) {
    fail("the graph takes {} inputs, but was given {}", graph.inputs().size(), inputs.size());
  }
  struct Live {
    Tensor tensor;
    std::size_t uses_left = 0;
  };
  std::unordered_map<const Value*, Live> live;
  const auto put = [&](const Value* value, const Tensor& tensor) {
    if (value->is_used()) live[value] = {tensor, value->uses()};
  };
  const auto take = [&](const Value* value) {
    if (value == nullptr) return Tensor();
    if (value->constant) return value->constant;
    Live& entry = live.at(value);
    return --entry.uses_left > 0 ? entry.tensor : live.extract(value).mapped().tensor;
  };

  for (std::size_t i = 0; i < inputs.size(); ++i) put(graph.inputs()[i], inputs[i]);
  for (const Node& node : graph.nodes()) {
    std::vector<Tensor> operands;
    operands.reserve(node.inputs.size());
    for (const Value* input : node.inputs) operands.push_back(take(input));
    const std::vector<Tensor> results = run_node(node, std::move(operands));
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] == nullptr) continue;
      if (observe) observe(*node.outputs[i], results[i]);
      put(node.outputs[i], results[i]);
    }
  }
  std::vector<Tensor> outputs;
  for (const Graph::Output& output : graph.outputs())
    outputs.push_back(take(output.value).aligned());
  return outputs;
}

}  // namespace tercel
