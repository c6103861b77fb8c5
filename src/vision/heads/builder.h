#pragma once

#include <vector>

#include "ops/functions.h"
#include "ops/selection_rule.h"
#include "vision/outline.h"
#include "vision/settings.h"

namespace tercel {

/// Adds a head's arithmetic to a lowered graph, where it is fused and placed like the model's own.
/// Unless an axis is named, these work on the last.
class HeadBuilder {
 public:
  HeadBuilder(Graph& graph, const Outline& model_outline, Settings& model_settings,
              const PredictorOptions& chosen)
      : outline(model_outline),
        settings(model_settings),
        options(chosen),
        graph_(graph),
        own_outputs_(graph.outputs()) {}

  const Outline& outline;
  Settings& settings;
  const PredictorOptions& options;  ///< With the head's own where the user gave none.

  /// One of the model's outputs. Fails if its shape depends on data.
  Value* output(std::size_t index) const;

  Value* constant(Shape shape, const std::vector<float>& values);
  Value* reshape(Value* x, Shape shape);
  Value* transpose(Value* x, std::vector<Index> permutation);
  Value* concat(std::vector<Value*> parts, Index axis = -1);

  /// From `first` up to `last`, or to the end.
  Value* columns(Value* x, Index first, std::optional<Index> last = std::nullopt);

  Value* apply(Unary function, Value* x);
  Value* add(Value* a, Value* b) { return combine(BinaryKind::add, a, b); }
  Value* multiply(Value* a, Value* b) { return combine(BinaryKind::multiply, a, b); }
  Value* softmax(Value* x);
  Value* sum(Value* x);

  /// Boxes in 0..1 as boxes in the network's pixels.
  Value* in_pixels(Value* boxes);

  /// SelectBoxes' five outputs. `objectness` may be null.
  std::vector<Value*> select(const SelectionRule& rule, Value* boxes, Value* scores,
                             Value* objectness);

  /// Makes `value` an output, after any others, and returns its position.
  std::size_t give(Value* value);

  /// For a head that gives all that it reads. `output` still finds the model's own.
  void drop_outputs() { graph_.clear_outputs(); }

 private:
  Value* combine(BinaryKind function, Value* a, Value* b);
  Value* node(const char* kind, std::shared_ptr<const Operator> op, std::vector<Value*> inputs);

  Graph& graph_;
  std::vector<Graph::Output> own_outputs_;
  int nodes_ = 0;
};

}  // namespace tercel
