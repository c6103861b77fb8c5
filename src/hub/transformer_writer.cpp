#include "hub/transformer_writer.h"

#include <cmath>

#include "base/error.h"

namespace tercel::hub {

Value* TransformerWriter::transpose(Value* x, Shape axes) const {
  return onnx.add_stated("Transpose", {x}, {{"perm", std::move(axes)}});
}

Value* TransformerWriter::reshape(Value* x, const Shape& shape) const {
  return onnx.add_stated("Reshape", {x, onnx.integers(shape)});
}

Value* TransformerWriter::tokens(const std::string& name, Value* map, Index stride) const {
  onnx.begin_layer(name);
  Value* filter = onnx.constant(weights.at(name + ".weight", 4));
  Value* projected = onnx.add_stated("Conv", {map, filter, vector(name + ".bias")},
                                     {{"strides", Shape(2, stride)}});
  return transpose(reshape(projected, {0, features, -1}), {0, 2, 1});
}

Value* TransformerWriter::linear(const std::string& name, Value* x) const {
  onnx.begin_layer(name);
  const Tensor& matrix = weights.at(name + ".weight", 2);
  const Tensor by_input = matrix.gathered(Layout::row_major(matrix.shape()).transposed({1, 0}));
  return add(onnx.add_stated("MatMul", {x, onnx.constant(by_input)}), vector(name + ".bias"));
}

Value* TransformerWriter::norm(const std::string& name, Value* x) const {
  onnx.begin_layer(name);
  return onnx.add_stated("LayerNormalization",
                         {x, vector(name + ".weight"), vector(name + ".bias")},
                         {{"epsilon", epsilon}});
}

Value* TransformerWriter::attention(Value* queries, Value* keys, Value* values) const {
  if (heads < 1) fail("a transformer needs attention heads, and the config gives none");
  const auto by_head = [&](Value* x, Shape axes) {
    return transpose(reshape(x, {0, 0, heads, features / heads}), std::move(axes));
  };
  const float scale = std::sqrt(static_cast<float>(heads) / static_cast<float>(features));
  Value* products =
      onnx.add_stated("MatMul", {by_head(queries, {0, 2, 1, 3}), by_head(keys, {0, 2, 3, 1})});
  Value* shares = onnx.add_stated("Softmax", {multiply(products, onnx.scalar(scale))});
  Value* mixed = onnx.add_stated("MatMul", {shares, by_head(values, {0, 2, 1, 3})});
  return reshape(transpose(mixed, {0, 2, 1, 3}), {0, 0, features});
}

}  // namespace tercel::hub
