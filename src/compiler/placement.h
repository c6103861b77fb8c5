#pragma once

#include <vector>

#include "runtime/backend.h"

namespace tercel {

/// Nodes that run together, and how.
struct Job {
  enum class Kind : std::uint8_t {
    kernel,  ///< A chain that the back end runs.
    host,    ///< One node, run by its reference kernel.
    alias,   ///< One ViewOperator or Concat, which at best runs nothing.
  };

  Kind kind = Kind::kernel;
  std::vector<Node*> nodes;

  Node& first() const { return *nodes.front(); }
  Node& last() const { return *nodes.back(); }
};

/// Gives every node of `graph` to a job. The jobs come in running order.
std::vector<Job> place(Graph& graph, const Backend& backend);

}  // namespace tercel
