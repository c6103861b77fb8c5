#pragma once

#include <vector>

#include "graph/model.h"
#include "passes/repertoire.h"

namespace tercel {

/// Everything that needs no shapes, once for a model: sorts and repairs it, binds its operators
/// (refusing all unknown ones in one message), and folds constants and batch norm. The result is
/// still standard ONNX.
void prepare(Model& model);

/// A copy of a prepared graph for inputs of these types, with every type inferred that does not
/// depend on data, and shape arithmetic folded away.
Graph specialize(const Graph& prepared, const std::vector<TensorType>& inputs);

/// Gives what follows a NonZero or a NonMaxSuppression in a specialised graph a fixed size, with
/// spare rows, as far as it can, and specialises the bodies of its branches and loops. See
/// passes/bounds/twin.h. A GPU would rather compute spare rows than wait for the host to skip them.
void bound_rows(Graph& graph, bool is_for_gpu);

/// Rewrites ONNX's operators, in a specialised graph, into the few that back ends have kernels
/// for. What has no such form stays as it is.
void lower(Graph& graph);

/// Merges lowered nodes so that fewer kernels run and fewer tensors are stored.
void fuse(Graph& graph, Repertoire kernels = Repertoire::narrow);

}  // namespace tercel
