#include "passes/fusion/patterns.h"

#include <algorithm>

#include "ops/pointwise.h"

namespace tercel::fusion {
namespace {

const PointwiseStep* only_step(const Node* node) {
  const Pointwise* op = node != nullptr ? node->as<Pointwise>() : nullptr;
  if (op == nullptr || op->steps.size() != 1 || !node->has_fixed_types()) return nullptr;
  const auto keeps_type = [&](const Value* input) { return input->dtype() == op->result; };
  return std::ranges::all_of(node->inputs, keeps_type) ? op->steps.data() : nullptr;
}

}  // namespace

const Unary* as_unary(const Node* node) {
  const PointwiseStep* step = only_step(node);
  return step != nullptr && step->operand < 0 && node->inputs.size() == 1 ? &step->unary : nullptr;
}

std::optional<float> as_scale(const Node* node) {
  const Unary* unary = as_unary(node);
  if (unary == nullptr || unary->kind != UnaryKind::affine || unary->beta != 0) return std::nullopt;
  return unary->alpha;
}

std::optional<BinaryMatch> as_binary(const Node* node, BinaryKind kind) {
  const PointwiseStep* step = only_step(node);
  if (step == nullptr || step->operand < 0 || step->binary != kind) return std::nullopt;
  Value* running = node->input(0);
  Value* operand = node->input(step->operand);
  return step->swapped ? BinaryMatch{operand, running} : BinaryMatch{running, operand};
}

Node* private_producer(const Value* value) {
  if (value == nullptr || value->producer == nullptr || !value->only_reader()) return nullptr;
  return value->producer->has_fixed_types() ? value->producer : nullptr;
}

std::optional<std::vector<float>> constant_along(const Value& constant, const Value& data,
                                                 Index axis) {
  if (!constant.constant || constant.rank() > data.rank()) return std::nullopt;
  const Index length = data.shape()[axis];
  if (constant.size() == 1) return std::vector(length, constant.constant.to_vector<float>()[0]);
  const Index own_axis = axis - (data.rank() - constant.rank());
  if (own_axis < 0 || constant.shape()[own_axis] != length || constant.size() != length) {
    return std::nullopt;
  }
  return constant.constant.to_vector<float>();
}

Value* add_unary(Graph& graph, const Node& before, Value* input, Unary function) {
  auto op = std::make_shared<Pointwise>();
  op->steps = {{.unary = function}};
  op->result = input->dtype();
  return add_like(graph, before, before, std::move(op), {input});
}

Value* add_like(Graph& graph, const Node& before, const Node& model,
                std::shared_ptr<const Operator> op, std::vector<Value*> inputs) {
  Value* result =
      graph.add(model.name, model.source.op_type, std::move(op), std::move(inputs), &before);
  result->name = before.output()->name + "/part";
  return result;
}

}  // namespace tercel::fusion
