#pragma once

// Why a rewrite or a kernel passed over a node that it nearly suited, for `inspect --stage`.

#include <map>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace tercel {

/// While one lives, it gathers what `decline` is told on its thread.
class Remarks {
 public:
  Remarks();
  Remarks(const Remarks&) = delete;
  Remarks& operator=(const Remarks&) = delete;
  ~Remarks();

  /// The reasons that were given for the node that makes this value, each once.
  std::vector<std::string> about(const Value& output) const;

 private:
  friend bool decline(const Node& node, std::string_view reason);

  Remarks* outer_;
  std::multimap<const Value*, std::string> reasons_;
};

/// Returns false, as in `return decline(node, "not fused: the layer has other readers")`.
bool decline(const Node& node, std::string_view reason);

}  // namespace tercel
