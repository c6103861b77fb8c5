#pragma once

#include "graph/model.h"

namespace tercel {

/// Makes the batch of a prepared model symbolic, in its inputs and wherever the exporter wrote it
/// into a node, if the result can be seen to keep the images apart. Returns whether it did; if not,
/// the inputs state the batch that the nodes are tied to. The model stays standard ONNX.
bool open_batch(Model& prepared);

/// A copy of a prepared model that takes `inputs` as it is written, its batch opened if that takes
/// it. Fails if they break the model's declarations, or if the batch cannot be opened.
Model with_batch_of(const Model& prepared, const TensorTypes& inputs);

/// The declarations of the outputs, with the type and rank of those that the file leaves untyped.
std::vector<Declaration> typed_outputs(const Model& prepared);

/// Replaces the declarations of the outputs, which may be stale, by what can be inferred.
void redeclare_outputs(Model& prepared);

}  // namespace tercel
