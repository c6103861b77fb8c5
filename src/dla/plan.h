#pragma once

#include <string>
#include <vector>

#include "dla/rules.h"

namespace tercel::dla {

struct Fallback {
  const Node* node = nullptr;
  std::vector<const Rule*> rules;

  /// All of its reasons in one line.
  std::string reason() const;
};

/// Where TensorRT can be expected to place the nodes of a graph, into which this points.
struct Plan {
  Chip chip = Chip::orin;
  std::vector<std::vector<const Node*>> subgraphs;  ///< Each in running order.
  std::vector<Fallback> fallbacks;                  ///< The nodes that are left to the GPU.
};

/// For a specialised graph that has not been lowered.
Plan plan_for(const Graph& graph, Chip chip);

/// For people: the subgraphs, then the fallbacks grouped by reason. It fits a screen.
std::string describe(const Plan& plan);

bool is_convolution(const Node* node);

}  // namespace tercel::dla
