#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace tercel {

using Values = std::vector<Value*>;
using StatedAttributes = decltype(NodeSource::attributes);

/// Adds nodes and constants at one place in a graph, and names them. Readers of other formats,
/// repairs, expansions and heads all go through it; ops/builder.h gives it a vocabulary.
class GraphBuilder {
 public:
  /// New nodes are named after `origin`, take its opset, and go ahead of `before`, or last.
  GraphBuilder(Graph& graph, const Node& origin, const Node* before)
      : graph_(graph), origin_(origin), before_(before) {}
  GraphBuilder(Graph& graph, const Node& node) : GraphBuilder(graph, node, &node) {}

  const Node& origin() const { return origin_; }

  Value* constant(const Tensor& tensor);

  /// Adds an operator whose output types follow from what is known of `inputs`. From constants
  /// alone it gives constants, and adds no node.
  Values add_node(const std::shared_ptr<const Operator>& op, const Values& inputs);

  template <class Op>
  Value* add(Op op, const Values& inputs) {
    return add_node(std::unique_ptr<const Operator>(new Op(std::move(op))), inputs).front();
  }

  /// Adds one of ONNX's nodes as a file would state it: with no operator bound, and no type.
  Value* add_stated(const std::string& op_type, Values inputs, StatedAttributes attributes = {});

 protected:
  /// Numbers the next names from 0 again, for a new origin.
  void restart_names() { parts_ = 0; }

 private:
  std::string next_name(std::string_view kind);

  Graph& graph_;
  const Node& origin_;
  const Node* before_;
  int parts_ = 0;
};

/// The version of ONNX's own operators that a graph uses. Nodes of other domains have their own.
Index standard_opset(const Graph& graph);

}  // namespace tercel
