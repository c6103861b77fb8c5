// DETR (Carion et al., 2020), from the weights as Transformers names them.

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "hub/architectures.h"

namespace tercel::hub {
namespace {

/// [cells, features]: waves of each cell's row in the first half, and of its column in the second.
Tensor position_waves(Index rows, Index columns, Index features) {
  const Index half = features / 2;
  std::vector<float> waves;
  for (Index cell = 0; cell < rows * columns; ++cell) {
    for (const auto& [place, count] :
         {std::pair(cell / columns, rows), {cell % columns, columns}}) {
      const double angle = 2 * std::numbers::pi * (place + 1.0) / static_cast<double>(count);
      for (Index i = 0; i < half; ++i) {
        const double phase = angle / std::pow(10000, (i - i % 2) / static_cast<double>(half));
        waves.push_back(static_cast<float>(i % 2 == 0 ? std::sin(phase) : std::cos(phase)));
      }
    }
  }
  return Tensor::from({rows * columns, 2 * half}, waves);
}

/// Tokens are [batch, count, features] throughout. Each sublayer is added to its input, then
/// normalised.
struct TransformerWriter {
  ModelBuilder& onnx;
  const Checkpoint& weights;
  Index features;
  Index heads;

  Value* vector(const std::string& name) const { return onnx.constant(weights.at(name, 1)); }
  Value* add(Value* a, Value* b) const { return onnx.add_stated("Add", {a, b}); }
  Value* transpose(Value* x, Shape axes) const {
    return onnx.add_stated("Transpose", {x}, {{"perm", std::move(axes)}});
  }
  Value* reshape(Value* x, const Shape& shape) const {
    return onnx.add_stated("Reshape", {x, onnx.integers(shape)});
  }

  Value* linear(const std::string& name, Value* x) const {
    onnx.begin_layer(name);
    const Tensor& matrix = weights.at(name + ".weight", 2);
    const Tensor by_input = matrix.gathered(Layout::row_major(matrix.shape()).transposed({1, 0}));
    return add(onnx.add_stated("MatMul", {x, onnx.constant(by_input)}), vector(name + ".bias"));
  }

  Value* norm(const std::string& name, Value* x) const {
    onnx.begin_layer(name);
    return onnx.add_stated("LayerNormalization",
                           {x, vector(name + ".weight"), vector(name + ".bias")});
  }

  /// Positions are added to queries and keys, but not to values.
  Value* attend(const std::string& name, Value* x, Value* positions, Value* source,
                Value* source_positions) const {
    const auto by_head = [&](const char* projection, Value* tokens, Shape axes) {
      Value* split = reshape(linear(name + projection, tokens), {0, 0, heads, features / heads});
      return transpose(split, std::move(axes));
    };
    Value* placed = add(x, positions);
    Value* placed_source = source == x ? placed : add(source, source_positions);
    Value* queries = by_head(".q_proj", placed, {0, 2, 1, 3});
    Value* keys = by_head(".k_proj", placed_source, {0, 2, 3, 1});
    Value* values = by_head(".v_proj", source, {0, 2, 1, 3});
    const float scale = std::sqrt(static_cast<float>(heads) / static_cast<float>(features));
    Value* scores =
        onnx.add_stated("Mul", {onnx.add_stated("MatMul", {queries, keys}), onnx.scalar(scale)});
    Value* mixed = onnx.add_stated("MatMul", {onnx.add_stated("Softmax", {scores}), values});
    mixed = reshape(transpose(mixed, {0, 2, 1, 3}), {0, 0, features});
    return norm(name + "_layer_norm", add(x, linear(name + ".out_proj", mixed)));
  }

  /// The encoder's layers, or the decoder's if there is a `memory` to attend to.
  Value* stack(const std::string& name, Value* x, Value* positions, Value* memory = nullptr,
               Value* memory_positions = nullptr) const {
    for (int i = 0; weights.has(text("{}.layers.{}.fc1.weight", name, i)); ++i) {
      const std::string layer = text("{}.layers.{}.", name, i);
      x = attend(layer + "self_attn", x, positions, x, positions);
      if (memory != nullptr) {
        x = attend(layer + "encoder_attn", x, positions, memory, memory_positions);
      }
      Value* hidden = onnx.add_stated("Relu", {linear(layer + "fc1", x)});
      x = norm(layer + "final_layer_norm", add(x, linear(layer + "fc2", hidden)));
    }
    return x;
  }
};

}  // namespace

Model build_detr(const Checkpoint& weights, Index attention_heads, Index height, Index width) {
  constexpr Index stride = 32;
  const Tensor& queries = weights.at("model.query_position_embeddings.weight", 2);
  const Index count = queries.shape()[0];
  const Index features = queries.shape()[1];
  if (attention_heads < 1) fail("a DETR needs attention heads, and the config gives none");
  ModelBuilder onnx;
  const TransformerWriter writer{onnx, weights, features, attention_heads};

  Value* x = onnx.add_input("pixel_values", {3, height, width});
  x = add_resnet_body(onnx, weights, "model.backbone.conv_encoder.model.", x);
  onnx.begin_layer("model.input_projection");
  x = onnx.add_stated("Conv", {x, onnx.constant(weights.at("model.input_projection.weight", 4)),
                               writer.vector("model.input_projection.bias")});
  x = writer.transpose(writer.reshape(x, {0, features, -1}), {0, 2, 1});
  Value* positions =
      onnx.constant(position_waves(ceil_div(height, stride), ceil_div(width, stride), features));
  Value* memory = writer.stack("model.encoder", x, positions);

  // The decoder starts from zeros, which get their batch by broadcasting.
  Value* zeros = onnx.constant(Tensor({DType::f32, {1, count, features}}));
  x = writer.stack("model.decoder", zeros, onnx.constant(queries), memory, positions);
  x = writer.norm("model.decoder.layernorm", x);

  const Index classes = weights.at("class_labels_classifier.bias", 1).size();
  onnx.add_output("logits", writer.linear("class_labels_classifier", x), {count, classes});
  x = onnx.add_stated("Relu", {writer.linear("bbox_predictor.layers.0", x)});
  x = onnx.add_stated("Relu", {writer.linear("bbox_predictor.layers.1", x)});
  x = onnx.add_stated("Sigmoid", {writer.linear("bbox_predictor.layers.2", x)});
  onnx.add_output("pred_boxes", x, {count, 4});
  return std::move(onnx.model());
}

}  // namespace tercel::hub
