#include "formats/model_builder.h"

namespace tercel {
namespace {

Declaration batched(const std::string& name, const Shape& item) {
  std::vector<Dimension> shape{{std::nullopt, "batch"}};
  for (const Index size : item) shape.push_back({size});
  return {name, DType::f32, shape};
}

}  // namespace

Value* ModelBuilder::add_input(const std::string& name, const Shape& item) {
  model_.inputs.push_back(batched(name, item));
  return model_.graph.add_input(name);
}

void ModelBuilder::add_output(const std::string& name, Value* value, const Shape& item) {
  model_.outputs.push_back(batched(name, item));
  model_.graph.add_output(name, value);
}

void ModelBuilder::begin_layer(std::string name) {
  layer_.name = std::move(name);
  restart_names();
}

Value* ModelBuilder::integers(const std::vector<Index>& values) {
  return constant(Tensor::from({std::ssize(values)}, values));
}

}  // namespace tercel
