#pragma once

#include "graph/model.h"

namespace tercel {

/// Puts the nodes of a model, subgraphs included, in running order and in the form that their
/// opset gives them, and lists in `model.repairs` what that took. Fails on a cycle.
void repair(Model& model);

/// Replaces each subgraph of `node` by a copy that `change` has worked on.
template <class Change>
void change_subgraphs(Node& node, const Change& change) {
  for (auto& [name, attribute] : node.source.attributes) {
    if (const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
      Graph copy = (*subgraph)->clone();
      change(copy);
      attribute = std::make_shared<const Graph>(std::move(copy));
    }
  }
}

}  // namespace tercel
