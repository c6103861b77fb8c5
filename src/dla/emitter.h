#pragma once

#include "dla/rules.h"
#include "graph/model.h"
#include "ops/builder.h"

namespace tercel::dla {

/// Writes ONNX nodes ahead of the one that they replace. They may be in any opset's form: `repair`
/// restates them afterwards.
class Emitter : GraphBuilder {
 public:
  using GraphBuilder::GraphBuilder;

  /// With its operator and its type, which the rules of DLA ask for.
  Value* add(const char* op_type, const Values& inputs, StatedAttributes attributes = {});

  /// In the type of the node's output.
  Value* constant(const Tensor& tensor) {
    return GraphBuilder::constant(tensor.cast(origin().output()->dtype()));
  }
};

/// A rewrite: a chain of slices, reshapes and the like that ends in `node`, and that DLA cannot
/// run, -> one convolution or transposed convolution whose weights are ones and zeros.
bool rearrange_by_convolution(Graph& graph, Node& node, Chip chip);

}  // namespace tercel::dla
