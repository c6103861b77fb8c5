#pragma once

#include <optional>

#include "ops/builder.h"

namespace tercel::onnx {

/// Makes or reads a list of tensors. While running, the list is a Tensor::sequence and has no type.
/// Where it is known which values it holds, it is replaced by them and costs nothing.
struct SequenceOperator : Operator {
  std::optional<TensorTypes> infer(const Operands& /*inputs*/) const final { return std::nullopt; }

  /// The values in the sequence that `node` makes, if those are known.
  virtual std::optional<Values> items(const Node& /*node*/) const { return std::nullopt; }

  /// What can stand for the output of `node`, added ahead of it. Null if too little is known yet.
  virtual Value* simplify(Graph& /*graph*/, const Node& /*node*/) const { return nullptr; }
};

/// The values in a sequence, if those are known.
std::optional<Values> items_of(const Value* sequence);

/// Adds one of ONNX's operators ahead of `node`, bound but not expanded: its inputs need no types.
Value* add_unexpanded(Graph& graph, const Node& node, const char* op_type, const Values& inputs,
                      StatedAttributes attributes = {});

/// Adds a sequence of `items` ahead of `node`.
Value* add_sequence(Graph& graph, const Node& node, const Values& items);

/// Adds a tensor of `items` along a new first axis, ahead of `node`.
Value* add_stack(Graph& graph, const Node& node, const Values& items);

}  // namespace tercel::onnx
