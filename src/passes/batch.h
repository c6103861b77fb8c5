#pragma once

#include <string>
#include <vector>

#include "graph/model.h"

namespace tercel {

/// "float32 <batch>x3x224x224".
std::string to_string(const Declaration& declared);

/// Fails unless `given` is as declared in all but axis 0.
void check_item(const Declaration& declared, const TensorType& given);

/// How to run a model on inputs whose batch may differ from the one it was exported with.
struct BatchedGraph {
  /// Specialised, and perhaps partly lowered. Its inputs have the types of one slice.
  Graph graph;

  /// How often the graph must run. If more than once, each input is cut evenly along axis 0, unless
  /// the graph takes it at its full size, and the outputs of the runs are joined along axis 0 (a
  /// scalar counts as one row).
  Index slices = 1;

  /// If there are several slices, or the batch had to be padded: one line that says why.
  std::string note;

  /// The batch that the model is tied to, if its inputs say "any" and that is more than one.
  std::optional<Index> hidden_batch;
};

/// Checks `inputs` against the declarations of a prepared model, and specialises it for them. A
/// model that is valid as written for these inputs keeps its meaning. Otherwise each image gets the
/// result it would get alone: in one run where that can be proved right, else slice by slice.
BatchedGraph specialize_for_batch(const Model& prepared, const std::vector<TensorType>& inputs);

}  // namespace tercel
