#pragma once

// Networks whose graph tercel writes itself, for repositories that hold weights but no ONNX file.

#include "formats/model_builder.h"
#include "hub/checkpoint.h"

namespace tercel::hub {

/// A ResNet of any depth up to its last stage, with timm's names after `prefix`, or Transformers'.
Value* add_resnet_body(ModelBuilder& onnx, const Checkpoint& weights, const std::string& prefix,
                       Value* pixels);

Model build_resnet(const Checkpoint& weights);

/// DETR with a ResNet body, for pictures of one size.
Model build_detr(const Checkpoint& weights, Index attention_heads, Index height, Index width);

/// DINOv2 up to its embedding of a square picture.
Model build_dinov2(const Checkpoint& weights, Index attention_heads, Index side);

}  // namespace tercel::hub
