#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace tercel {

/// A size as a model declares it: fixed, or open and perhaps named.
struct Dimension {
  std::optional<Index> size;
  std::string symbol;
};

/// An input or output as a model declares it. For inputs this is a contract; for outputs it is a
/// hint that may be stale.
struct Declaration {
  std::string name;
  DType dtype = DType::f32;
  std::optional<std::vector<Dimension>> shape;  ///< Empty if even the rank is open.
  bool has_dtype = true;  ///< An output may leave even that open. `dtype` is then a guess.
};

/// A graph whose shapes are still open, and what its file says about it.
struct Model {
  Graph graph;
  std::vector<Declaration> inputs;   ///< One for each of graph.inputs(). Weights are not inputs.
  std::vector<Declaration> outputs;  ///< One for each of graph.outputs().
  std::map<std::string, std::string> metadata;
  std::string producer;

  /// What was wrong with the file and has been put right, a short phrase each.
  std::vector<std::string> repairs;

  /// A copy, which shares the bytes of the weights.
  Model clone() const { return {graph.clone(), inputs, outputs, metadata, producer, repairs}; }
};

}  // namespace tercel
