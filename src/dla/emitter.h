#pragma once

#include "dla/rules.h"
#include "graph/model.h"
#include "ops/builder.h"

namespace tercel::dla {

/// Writes ONNX nodes ahead of the one that they replace. They may be in any opset's form: `repair`
/// restates them afterwards.
struct Emitter {
  Graph& graph;
  Node& node;

  Value* add(const char* op_type, const Values& inputs,
             decltype(NodeSource::attributes) attributes = {}) const;

  /// In the type of the node's output.
  Value* constant(const Tensor& tensor) const;
};

/// A rewrite: a chain of slices, reshapes and the like that ends in `node`, and that DLA cannot
/// run, -> one convolution or transposed convolution whose weights are ones and zeros.
bool rearrange_by_convolution(Graph& graph, Node& node, Chip chip);

}  // namespace tercel::dla
