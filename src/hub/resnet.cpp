#include "base/text.h"
#include "hub/architectures.h"

namespace tercel::hub {
namespace {

/// The names of a convolution and of its batch norm.
struct LayerNames {
  std::string conv;
  std::string norm;
};

/// Where a library keeps a ResNet's weights. Stages, blocks and layers count from 0.
struct ResNetNames {
  std::string prefix;
  bool is_timm;

  static LayerNames module(const std::string& name) {
    return {name + ".convolution", name + ".normalization"};
  }
  std::string block(int stage, int index) const {
    return is_timm ? text("{}layer{}.{}.", prefix, stage + 1, index)
                   : text("{}resnet.encoder.stages.{}.layers.{}.", prefix, stage, index);
  }
  LayerNames stem() const {
    if (is_timm) return {prefix + "conv1", prefix + "bn1"};
    return module(prefix + "resnet.embedder.embedder");
  }
  LayerNames layer(const std::string& block, int index) const {
    if (is_timm) return {text("{}conv{}", block, index + 1), text("{}bn{}", block, index + 1)};
    return module(text("{}layer.{}", block, index));
  }
  LayerNames shortcut(const std::string& block) const {
    if (is_timm) return {block + "downsample.0", block + "downsample.1"};
    return module(block + "shortcut");
  }
};

struct ResNetWriter {
  ModelBuilder& onnx;
  const Checkpoint& weights;
  ResNetNames names;

  bool has(const LayerNames& layer) const { return weights.has(layer.conv + ".weight"); }

  Value* convolve(const LayerNames& layer, Value* x, Index stride) const {
    onnx.begin_layer(layer.conv);
    const Tensor& filter = weights.at(layer.conv + ".weight", 4);
    std::vector<Value*> inputs{onnx.add_stated(
        "Conv", {x, onnx.constant(filter)},
        {{"strides", Shape(2, stride)}, {"pads", Shape(4, filter.shape()[2] / 2)}})};
    for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"}) {
      inputs.push_back(onnx.constant(weights.at(layer.norm + part, 1)));
    }
    return onnx.add_stated("BatchNormalization", std::move(inputs));
  }

  /// The stride goes to the first 3x3 convolution, which in a bottleneck is the second.
  Value* add_block(const std::string& block, Value* x, Index stride) const {
    const int layers = has(names.layer(block, 2)) ? 3 : 2;
    Value* y = x;
    for (int i = 0; i < layers; ++i) {
      y = convolve(names.layer(block, i), y, i == layers - 2 ? stride : 1);
      if (i < layers - 1) y = onnx.add_stated("Relu", {y});
    }
    if (has(names.shortcut(block))) x = convolve(names.shortcut(block), x, stride);
    return onnx.add_stated("Relu", {onnx.add_stated("Add", {y, x})});
  }
};

}  // namespace

Value* add_resnet_body(ModelBuilder& onnx, const Checkpoint& weights, const std::string& prefix,
                       Value* pixels) {
  const ResNetNames names{prefix, weights.has(prefix + "conv1.weight")};
  const ResNetWriter writer{onnx, weights, names};
  Value* x = onnx.add_stated("Relu", {writer.convolve(names.stem(), pixels, 2)});
  x = onnx.add_stated(
      "MaxPool", {x},
      {{"kernel_shape", Shape{3, 3}}, {"strides", Shape{2, 2}}, {"pads", Shape(4, 1)}});
  for (int stage = 0; stage < 4; ++stage) {
    for (int i = 0; writer.has(names.layer(names.block(stage, i), 0)); ++i) {
      x = writer.add_block(names.block(stage, i), x, stage > 0 && i == 0 ? 2 : 1);
    }
  }
  return x;
}

Model build_resnet(const Checkpoint& weights) {
  ModelBuilder onnx;
  Value* x = add_resnet_body(onnx, weights, "", onnx.add_input("pixel_values", {3, 224, 224}));
  const std::string last = weights.has("fc.weight") ? "fc" : "classifier.1";
  const Tensor& matrix = weights.at(last + ".weight", 2);
  onnx.begin_layer(last);
  x = onnx.add_stated("Flatten", {onnx.add_stated("GlobalAveragePool", {x})});
  x = onnx.add_stated("Gemm",
                      {x, onnx.constant(matrix), onnx.constant(weights.at(last + ".bias", 1))},
                      {{"transB", Index{1}}});
  onnx.add_output("logits", x, {matrix.shape()[0]});
  return std::move(onnx.model());
}

}  // namespace tercel::hub
