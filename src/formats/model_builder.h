#pragma once

#include <string>
#include <vector>

#include "graph/graph_builder.h"
#include "graph/model.h"

namespace tercel {

/// A base of ModelBuilder, since it must exist before the builder that refers to it.
class ModelUnderWay {
  friend class ModelBuilder;
  Model model_;
  Node layer_{"", {"", "", 17}};
};

/// Writes a whole float32 model in ONNX's terms (opset 17), for readers of other formats.
class ModelBuilder : ModelUnderWay, public GraphBuilder {
 public:
  ModelBuilder() : GraphBuilder(model_.graph, layer_, nullptr) {}
  ModelBuilder(const ModelBuilder&) = delete;

  /// An input or output whose first size, which `item` leaves out, is an open batch.
  Value* add_input(const std::string& name, const Shape& item);
  void add_output(const std::string& name, Value* value, const Shape& item);

  /// Nodes and constants are named after the layer they belong to.
  void begin_layer(std::string name);

  Value* scalar(float value) { return constant(Tensor::from<float>({}, {value})); }
  Value* integers(const std::vector<Index>& values);

  Model& model() { return model_; }
};

}  // namespace tercel
