#include "support/seeded_graph.h"

#include <cmath>
#include <utility>

#include "base/text.h"
#include "ops/pointwise.h"
#include "ops/views.h"

namespace tercel::test {

Index SeededGraph::pick(Index low, Index high) {
  return low + static_cast<Index>(random_() % (high - low + 1));
}

Tensor SeededGraph::random_tensor(const Shape& shape, float scale, DType dtype) {
  Tensor tensor({DType::f32, shape});
  float* values = tensor.mutable_values<float>().data();
  const bool bytes = dtype == DType::u8;
  for (Index i = 0, count = tensor.size(); i < count; ++i) {
    const float unit = static_cast<float>(random_() >> 8) * 0x1p-24F;
    values[i] = bytes ? unit * 256 : (2 * unit - 1) * scale;
  }
  return tensor.cast(DType::f16).cast(dtype);
}

Value* SeededGraph::input(const Shape& shape, float scale, DType dtype) {
  inputs.push_back(random_tensor(shape, scale, dtype));
  return graph.add_input(text("input{}", inputs.size()), inputs.back().type());
}

Value* SeededGraph::constant(const Shape& shape, float scale) {
  return graph.add_constant("constant", random_tensor(shape, scale));
}

void SeededGraph::output(Value* value) {
  graph.add_output(text("output{}", graph.outputs().size()), value);
}

Value* SeededGraph::add_shared(std::shared_ptr<const Operator> op, std::vector<Value*> operands) {
  return graph.add(text("node{}", graph.nodes().size()), "Test", std::move(op),
                   std::move(operands));
}

Value* SeededGraph::conv(Value* x, const ConvOptions& options) {
  const Shape& kernel = options.kernel;
  const Shape half = {kernel[0] / 2, kernel[1] / 2, kernel[0] / 2, kernel[1] / 2};
  Conv op;
  op.window = {kernel, options.strides, options.dilations,
               options.pads.empty() ? half : options.pads};
  op.groups = options.groups;
  op.epilogue = options.epilogue;

  const Shape weights = {options.channels, x->shape()[1] / options.groups, kernel[0], kernel[1]};
  const auto depth = static_cast<float>(weights[1] * weights[2] * weights[3]);
  std::vector<Value*> operands = {x, constant(weights, std::sqrt(3 / depth)),
                                  constant({options.channels})};
  if (op.epilogue.residual != Residual::none) {
    const auto axes = op.window.resolve(x->shape(), weights);
    operands.push_back(input({x->shape()[0], options.channels, axes[0].output, axes[1].output}));
  }
  return add(op, operands);
}

Value* SeededGraph::linear(Value* x, Index channels, Epilogue epilogue) {
  Linear op;
  op.epilogue = epilogue;
  Shape shape = x->shape();
  const Index depth = std::exchange(shape.back(), channels);
  std::vector<Value*> operands = {
      x, constant({channels, depth}, std::sqrt(3 / static_cast<float>(depth))),
      constant({channels})};
  if (epilogue.residual != Residual::none) operands.push_back(input(shape));
  return add(op, operands);
}

Value* SeededGraph::pool(Value* x, PoolKind kind, const Window& window, bool pads_are_zeros) {
  Pool op;
  op.kind = kind;
  op.window = window;
  op.pads_are_zeros = pads_are_zeros;
  return add(op, {x});
}

Value* SeededGraph::unary(Value* x, Unary function) {
  Pointwise op;
  op.steps = {{.unary = function}};
  return add(op, {x});
}

Value* SeededGraph::binary(BinaryKind kind, Value* a, Value* b) {
  Pointwise op;
  op.steps = {{.operand = 1, .binary = kind}};
  return add(op, {a, b});
}

Value* SeededGraph::cast(Value* x, DType dtype) {
  Pointwise op;
  op.result = dtype;
  return add(op, {x});
}

Value* SeededGraph::along(Value* x, AxisFunction function, Index axis) {
  AlongAxis op;
  op.function = function;
  op.axis = axis;
  op.epsilon = 1e-5F;
  return add(op, {x});
}

Value* SeededGraph::reshape(Value* x, Shape shape) {
  return add(ReshapeView(std::move(shape)), {x});
}

Value* SeededGraph::transpose(Value* x, std::vector<Index> permutation) {
  return add(TransposeView(std::move(permutation)), {x});
}

Value* SeededGraph::slice(Value* x, Index axis, Index start, Index count, Index step) {
  return add(SliceView(axis, start, count, step), {x});
}

Value* SeededGraph::concat(std::vector<Value*> parts, Index axis) {
  return add(Concat(axis), std::move(parts));
}

}  // namespace tercel::test
