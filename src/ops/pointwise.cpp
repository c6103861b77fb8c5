#include "ops/pointwise.h"

#include <cmath>

#include "ops/reference.h"

namespace tercel {

std::string Pointwise::describe() const {
  std::vector<std::string> names;
  for (const PointwiseStep& step : steps) {
    const std::string operands =
        step.swapped ? text("#{}, x", step.operand) : text("x, #{}", step.operand);
    names.push_back(step.operand < 0 ? to_string(step.unary)
                                     : text("{}({})", to_string(step.binary), operands));
  }
  return steps.empty() ? "Copy" : "Pointwise " + join(names);
}

bool Pointwise::has_kernels_for(const Node& node) const {
  return all_types_are(node, is_kernel_type);
}

std::optional<TensorTypes> Pointwise::infer(const Operands& inputs) const {
  Shape shape = inputs.shape(0);
  for (std::size_t i = 1; i < inputs.size(); ++i) shape = broadcast_shapes(shape, inputs.shape(i));
  return TensorTypes{{result, shape}};
}

void Pointwise::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const auto operand = [&](int i) { return reals(broadcast(inputs.value(i), outputs[0].shape())); };
  Reals x = operand(0);
  for (const PointwiseStep& step : steps) {
    if (step.operand < 0) {
      for (double& element : x) element = apply(step.unary, element);
      continue;
    }
    const Reals other = operand(step.operand);
    for (std::size_t i = 0; i < x.size(); ++i) {
      x[i] = step.swapped ? apply(step.binary, other[i], x[i]) : apply(step.binary, x[i], other[i]);
    }
  }
  if (result == DType::u8) {
    for (double& element : x) element = std::nearbyint(element);
  }
  store(x, outputs[0]);
}

}  // namespace tercel
