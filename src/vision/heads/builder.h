#pragma once

#include "ops/builder.h"
#include "vision/outline.h"
#include "vision/settings.h"

namespace tercel {

/// Adds a head's arithmetic to a lowered graph, where it is fused and placed like the model's own.
class HeadBuilder : public Builder {
 public:
  HeadBuilder(Graph& graph, const Outline& model_outline, Settings& model_settings,
              const PredictorOptions& chosen);

  const Outline& outline;
  Settings& settings;
  const PredictorOptions& options;  ///< With the head's own where the user gave none.

  bool has_fixed_shape(std::size_t index) const {
    return own_outputs_.at(index).value->type.has_value();
  }

  /// One of the model's outputs. Fails if its shape depends on data.
  Value* own_output(std::size_t index) const;

  /// The same as float32, which has the digits that pixels need.
  Value* output(std::size_t index) { return cast(own_output(index), DType::f32); }

  Value* floats(Shape shape, const std::vector<float>& values) {
    return constant(Tensor::from(std::move(shape), values));
  }

  /// Of the last axis, from `first` up to `last` or to the end.
  Value* columns(Value* x, Index first, std::optional<Index> last = std::nullopt) {
    return slice(x, -1, first, last.value_or(x->shape().back()) - first);
  }

  Value* sigmoid(Value* x) { return unary(x, {UnaryKind::sigmoid}); }
  Value* softmax(Value* x) { return along(x, AxisFunction::softmax, -1); }

  /// Boxes in 0..1 as boxes in the network's pixels.
  Value* in_pixels(Value* boxes);

  /// Makes `value` an output, after any others, and returns its position.
  std::size_t give(Value* value);

  /// For a head that gives all that it reads. `output` still finds the model's own.
  void drop_outputs() { extended_.clear_outputs(); }

 private:
  Graph& extended_;
  std::vector<Graph::Output> own_outputs_;
};

}  // namespace tercel
