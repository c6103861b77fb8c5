#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "graph/graph.h"

namespace tercel {

/// A branch or a loop whose bodies have inputs of fixed types, and so get plans of their own. The
/// host only decides which of them runs, and how often.
///
///     branch:  condition, captured...               ->  results...
///       body:  captured...                          ->  results...
///     loop:    trips, going, carried..., captured...  ->  carried..., appended...
///       body:  trip, carried..., captured...          ->  going, carried..., appended...
///
/// What the trips append is joined along axis 0. All outputs of a loop's body have types.
struct Control final : Operator {
  using Tensors = std::vector<Tensor>;

  /// Runs a body on the inputs that it does not capture. The results are good until the next call.
  using RunBody = std::function<Tensors(std::size_t body, const Tensors& arguments)>;

  std::vector<std::shared_ptr<const Graph>> bodies;  ///< A loop's, or those for true and false.
  std::size_t carried = 0;

  bool is_loop() const { return bodies.size() == 1; }
  std::size_t first_captured() const { return is_loop() ? 2 + carried : 1; }

  /// Whether a loop's body always says to go on.
  bool never_breaks() const;

  /// Gives the outputs, for the inputs that are not captured. What is appended lies in `rooms`,
  /// which the next call may be given to use again: fresh pages cost more than filling them.
  Tensors drive(const Tensors& inputs, const RunBody& run, Tensors& rooms) const;

  std::optional<TensorTypes> infer(const Operands& /*inputs*/) const override {
    return std::nullopt;
  }
  void evaluate(const Operands& inputs, Tensors& outputs) const override;
};

}  // namespace tercel
