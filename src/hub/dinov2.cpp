// DINOv2 (Oquab et al., 2023), from the weights as Transformers names them.

#include <cmath>
#include <numbers>

#include "base/text.h"
#include "hub/architectures.h"
#include "hub/transformer_writer.h"

namespace tercel::hub {
namespace {

/// Each sublayer takes its input normalised, and is scaled before it is added to it.
struct DinoWriter : TransformerWriter {
  Value* slice_tokens(Value* x, Index first, Index last) const {
    return onnx.add_stated("Slice",
                           {x, onnx.integers({first}), onnx.integers({last}), onnx.integers({1})});
  }

  /// The class's token, and then the patches', each with its position. Those were learnt for a
  /// larger picture, and are resized.
  Value* embed(Value* pixels, Index side) const {
    const std::string projection = "embeddings.patch_embeddings.projection";
    const Index patch = std::max<Index>(weights.at(projection + ".weight", 4).shape()[2], 1);
    const Tensor& table = weights.at("embeddings.position_embeddings", 3);
    const auto learnt = static_cast<Index>(std::sqrt(table.shape()[1]));
    const Index cells = side / patch;
    Value* patches = tokens(projection, pixels, patch);

    onnx.begin_layer("embeddings");
    Value* positions = onnx.constant(table);
    Value* grid = reshape(transpose(slice_tokens(positions, 1, table.shape()[1]), {0, 2, 1}),
                          {1, features, learnt, learnt});
    grid = onnx.add_stated("Resize",
                           {grid, nullptr, nullptr, onnx.integers({1, features, cells, cells})},
                           {{"mode", std::string("cubic")}});
    Value* first =
        add(onnx.constant(weights.at("embeddings.cls_token", 3)), slice_tokens(positions, 0, 1));
    Value* offsets =
        onnx.add_stated("Concat", {first, transpose(reshape(grid, {1, features, -1}), {0, 2, 1})},
                        {{"axis", Index{1}}});
    return add(onnx.add_stated("Pad", {patches, onnx.integers({0, 1, 0, 0, 0, 0})}), offsets);
  }

  Value* gelu(Value* x) const {
    Value* scaled = onnx.add_stated("Div", {x, onnx.scalar(std::numbers::sqrt2_v<float>)});
    Value* doubled = multiply(x, add(onnx.add_stated("Erf", {scaled}), onnx.scalar(1)));
    return multiply(doubled, onnx.scalar(0.5F));
  }

  Value* layer(const std::string& name, Value* x) const {
    Value* y = norm(name + "norm1", x);
    Value* queries = linear(name + "attention.attention.query", y);
    Value* keys = linear(name + "attention.attention.key", y);
    y = attention(queries, keys, linear(name + "attention.attention.value", y));
    y = linear(name + "attention.output.dense", y);
    x = add(x, multiply(y, vector(name + "layer_scale1.lambda1")));
    y = linear(name + "mlp.fc2", gelu(linear(name + "mlp.fc1", norm(name + "norm2", x))));
    return add(x, multiply(y, vector(name + "layer_scale2.lambda1")));
  }
};

}  // namespace

Model build_dinov2(const Checkpoint& weights, Index attention_heads, Index side) {
  const Index features = weights.at("layernorm.weight", 1).size();
  ModelBuilder onnx;
  const DinoWriter writer{{onnx, weights, features, attention_heads, 1e-6F}};
  Value* x = writer.embed(onnx.add_input("pixel_values", {3, side, side}), side);
  for (int i = 0; weights.has(text("encoder.layer.{}.norm1.weight", i)); ++i) {
    x = writer.layer(text("encoder.layer.{}.", i), x);
  }
  x = writer.norm("layernorm", writer.reshape(writer.slice_tokens(x, 0, 1), {0, features}));
  onnx.add_output("pooler_output", x, {features});
  return std::move(onnx.model());
}

}  // namespace tercel::hub
