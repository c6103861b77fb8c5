#pragma once

#include "graph/model.h"

namespace tercel::quantize {

/// Restates a prepared model as Q/DQ nodes need it: in opset 13 or later, and in FP32 between its
/// inputs and outputs.
void standardize(Model& model);

/// Adds a node with one output, ahead of `before` or last. `prepare` has yet to bind it.
Value* add_ahead(Graph& graph, const Node* before, const std::string& name, NodeSource source,
                 std::vector<Value*> inputs);

}  // namespace tercel::quantize
