#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"

namespace tercel {

/// Told of each value that a node computes, in running order.
using ValueObserver = std::function<void(const Value& value, const Tensor& contents)>;

/// Runs one node's reference kernel. Gives a tensor for each of its outputs that is not left out.
std::vector<Tensor> run_node(const Node& node, std::vector<Tensor> inputs);

/// Runs a sorted graph of bound operators with their reference kernels, and returns its outputs.
/// Shapes need not be fixed. Each tensor is released after its last reader has run.
std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs,
                              const ValueObserver& observe = {});

}  // namespace tercel
