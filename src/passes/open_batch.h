#pragma once

#include "graph/model.h"

namespace tercel {

/// Makes the batch of a prepared model symbolic, in its inputs and wherever the exporter wrote it
/// into a node, if the result can be seen to keep the images apart. Returns whether it did. The
/// model stays standard ONNX.
bool open_batch(Model& prepared);

/// Replaces the declarations of the outputs, which may be stale, by what can be inferred.
void redeclare_outputs(Model& prepared);

}  // namespace tercel
