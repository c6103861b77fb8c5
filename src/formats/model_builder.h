#pragma once

#include <string>
#include <vector>

#include "graph/model.h"

namespace tercel {

/// Writes a float32 model in ONNX's terms (opset 17), for readers of other formats.
class ModelBuilder {
 public:
  using Attributes = decltype(NodeSource::attributes);

  /// An input or output whose first size, which `item` leaves out, is an open batch.
  Value* add_input(const std::string& name, const Shape& item);
  void add_output(const std::string& name, Value* value, const Shape& item);

  /// Nodes and constants are named after the layer they belong to.
  void begin_layer(std::string name);

  Value* constant(Tensor tensor);
  Value* scalar(float value) { return constant(Tensor::from<float>({}, {value})); }
  Value* integers(const std::vector<Index>& values);

  Value* add(const std::string& op_type, std::vector<Value*> inputs, Attributes attributes = {});

  Model& model() { return model_; }

 private:
  std::string next_name(std::string_view kind);

  Model model_;
  std::string layer_;
  int parts_ = 0;
};

}  // namespace tercel
