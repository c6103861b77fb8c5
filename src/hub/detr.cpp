// DETR (Carion et al., 2020), from the weights as Transformers names them.

#include <cmath>
#include <numbers>

#include "base/text.h"
#include "hub/architectures.h"
#include "hub/transformer_writer.h"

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

/// Each sublayer is added to its input, then normalised.
struct DetrWriter : TransformerWriter {
  /// Positions are added to queries and keys, but not to values.
  Value* attend(const std::string& name, Value* x, Value* positions, Value* source,
                Value* source_positions) const {
    Value* placed = add(x, positions);
    Value* placed_source = source == x ? placed : add(source, source_positions);
    Value* queries = linear(name + ".q_proj", placed);
    Value* keys = linear(name + ".k_proj", placed_source);
    Value* mixed = attention(queries, keys, linear(name + ".v_proj", source));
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
  ModelBuilder onnx;
  const DetrWriter writer{{onnx, weights, features, attention_heads}};

  Value* x = onnx.add_input("pixel_values", {3, height, width});
  x = add_resnet_body(onnx, weights, "model.backbone.conv_encoder.model.", x);
  x = writer.tokens("model.input_projection", x, 1);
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
