#pragma once

#include "formats/model_builder.h"
#include "hub/checkpoint.h"

namespace tercel::hub {

/// Writes the parts that transformers share, each from the weights of its name. Tokens are
/// [batch, count, features] throughout.
struct TransformerWriter {
  ModelBuilder& onnx;
  const Checkpoint& weights;
  Index features;
  Index heads;
  float epsilon = 1e-5F;  ///< Of its norms.

  Value* vector(const std::string& name) const { return onnx.constant(weights.at(name, 1)); }
  Value* add(Value* a, Value* b) const { return onnx.add_stated("Add", {a, b}); }
  Value* multiply(Value* a, Value* b) const { return onnx.add_stated("Mul", {a, b}); }
  Value* transpose(Value* x, Shape axes) const;
  Value* reshape(Value* x, const Shape& shape) const;

  /// A token for each of a map's cells, after a convolution with this stride.
  Value* tokens(const std::string& name, Value* map, Index stride) const;

  Value* linear(const std::string& name, Value* x) const;
  Value* norm(const std::string& name, Value* x) const;

  /// Takes the three as they are projected, and gives the heads' results side by side.
  Value* attention(Value* queries, Value* keys, Value* values) const;
};

}  // namespace tercel::hub
