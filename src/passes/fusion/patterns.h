#pragma once

// Small questions that several rewrites ask. Each answers null or nothing for "no", also when it is
// handed null, so that they compose.

#include <optional>
#include <span>

#include "graph/graph.h"
#include "ops/functions.h"

namespace tercel::fusion {

/// The function of a Pointwise node that has one input, one step, and does not change the type.
const Unary* as_unary(const Node* node);

/// The factor of a node that only multiplies by a scalar.
std::optional<float> as_scale(const Node* node);

struct BinaryMatch {
  Value* left = nullptr;
  Value* right = nullptr;
};

/// The operands of a Pointwise node whose one step is `kind`.
std::optional<BinaryMatch> as_binary(const Node* node, BinaryKind kind);

/// The producer of `value`, if its types are fixed and nothing but one node uses `value`: a node
/// that its reader may absorb.
Node* private_producer(const Value* value);

/// The values of a constant that varies along `axis` of `data` alone, spread to that axis's length.
std::optional<std::vector<float>> constant_along(const Value& constant, const Value& data,
                                                 Index axis);

Value* add_unary(Graph& graph, const Node& before, Value* input, Unary function);

/// A node like `model`, under its name, with another operator or other inputs.
Value* add_like(Graph& graph, const Node& before, const Node& model,
                std::shared_ptr<const Operator> op, std::vector<Value*> inputs);

}  // namespace tercel::fusion
