#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace tercel {

/// Boxes in running order, and arrows from earlier to later ones. Labels go to Graphviz as they
/// are.
struct GraphDrawing {
  struct Arrow {
    std::size_t from;
    std::size_t to;
    std::string label;
  };

  std::vector<std::string> boxes;
  std::vector<Arrow> arrows;  ///< In the order of `to`.

  /// One SVG element or several, to stand below each other. Box i has the id "n" and i. Needs
  /// Graphviz's `dot` on the PATH.
  std::string to_svg() const;
};

}  // namespace tercel
