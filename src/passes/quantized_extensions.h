#pragma once

#include "graph/graph.h"

namespace tercel {

/// If `node` is one of the operators that ONNX Runtime's quantiser writes in its own domain, such
/// as QLinearAdd, restates it as a standard operator between DequantizeLinear and QuantizeLinear.
/// `opset` is the model's version of the standard ones.
bool restate_quantized_extension(Graph& graph, Node& node, Index opset);

}  // namespace tercel
