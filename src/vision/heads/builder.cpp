#include "vision/heads/builder.h"

#include "ops/along_axis.h"
#include "ops/pointwise.h"
#include "ops/select_boxes.h"
#include "ops/views.h"

namespace tercel {
namespace {

std::shared_ptr<AlongAxis> along_last_axis(AxisFunction function, const Value& x) {
  auto op = std::make_shared<AlongAxis>();
  op->function = function;
  op->axis = x.rank() - 1;
  return op;
}

std::shared_ptr<Pointwise> one_step(const PointwiseStep& step) {
  auto op = std::make_shared<Pointwise>();
  op->steps = {step};
  return op;
}

}  // namespace

Value* HeadBuilder::node(const char* kind, std::shared_ptr<const Operator> op,
                         std::vector<Value*> inputs) {
  return graph_.add(text("head/{}_{}", kind, nodes_++), kind, std::move(op), std::move(inputs));
}

Value* HeadBuilder::output(std::size_t index) const {
  const auto& [name, value] = own_outputs_.at(index);
  if (!value->type) fail("the shape of output '{}' depends on data; try another --head", name);
  return value;
}

Value* HeadBuilder::constant(Shape shape, const std::vector<float>& values) {
  return graph_.add_constant(text("head/constant_{}", nodes_++),
                             Tensor::from(std::move(shape), values));
}

Value* HeadBuilder::reshape(Value* x, Shape shape) {
  return node("Reshape", std::make_shared<ReshapeView>(std::move(shape)), {x});
}

Value* HeadBuilder::transpose(Value* x, std::vector<Index> permutation) {
  return node("Transpose", std::make_shared<TransposeView>(std::move(permutation)), {x});
}

Value* HeadBuilder::concat(std::vector<Value*> parts, Index axis) {
  auto op = std::make_shared<Concat>(normalize_axis(axis, parts.front()->rank()));
  return node("Concat", std::move(op), std::move(parts));
}

Value* HeadBuilder::columns(Value* x, Index first, std::optional<Index> last) {
  const Index count = last.value_or(x->shape().back()) - first;
  return node("Slice", std::make_shared<SliceView>(x->rank() - 1, first, count), {x});
}

Value* HeadBuilder::apply(Unary function, Value* x) {
  return node("Pointwise", one_step({.unary = function}), {x});
}

Value* HeadBuilder::combine(BinaryKind function, Value* a, Value* b) {
  return node("Pointwise", one_step({.operand = 1, .binary = function}), {a, b});
}

Value* HeadBuilder::softmax(Value* x) {
  return node("Softmax", along_last_axis(AxisFunction::softmax, *x), {x});
}

Value* HeadBuilder::sum(Value* x) {
  return node("ReduceSum", along_last_axis(AxisFunction::sum, *x), {x});
}

Value* HeadBuilder::in_pixels(Value* boxes) {
  const auto width = static_cast<float>(outline.width);
  const auto height = static_cast<float>(outline.height);
  return multiply(boxes, constant({4}, {width, height, width, height}));
}

std::vector<Value*> HeadBuilder::select(const SelectionRule& rule, Value* boxes, Value* scores,
                                        Value* objectness) {
  auto op = std::make_shared<SelectBoxes>(rule);
  op->gives_origins = true;
  Node select{
      .name = "head/select", .source = {"SelectBoxes"}, .op = op, .inputs = {boxes, scores}};
  if (objectness != nullptr) select.inputs.push_back(objectness);
  const TensorTypes types = op->infer(select.operands()).value();
  for (const char* name : {"counts", "boxes", "scores", "classes", "origins"}) {
    select.outputs.push_back(graph_.add_value(text("head/{}", name), types[select.outputs.size()]));
  }
  return graph_.add_node(std::move(select)).outputs;
}

std::size_t HeadBuilder::give(Value* value) {
  if (value->is_output()) return value->output_positions.front();
  graph_.add_output(value->name, value);
  return graph_.outputs().size() - 1;
}

}  // namespace tercel
