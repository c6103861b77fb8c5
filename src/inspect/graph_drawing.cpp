// Graphviz takes time in proportion to the square of a graph's size. So a long graph is cut where
// it is narrow, and each piece is laid out alone.

#include "inspect/graph_drawing.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <numeric>
#include <set>

#include "base/error.h"

namespace tercel {
namespace {

std::string run_graphviz(const std::string& source) {
  std::FILE* input = std::tmpfile();
  const std::shared_ptr<void> closer(nullptr, [&](void*) {
    if (input != nullptr) std::fclose(input);
  });
  if (input == nullptr || std::fputs(source.c_str(), input) < 0 ||
      std::fseek(input, 0, SEEK_SET) != 0) {
    fail(ErrorKind::device, "cannot write a temporary file for Graphviz; check the space in /tmp");
  }
  std::string svg;
  std::FILE* output = popen(text("dot -Tsvg /dev/fd/{} 2>/dev/null", fileno(input)).c_str(), "r");
  std::array<char, 4096> block{};
  while (output != nullptr && std::feof(output) == 0 && std::ferror(output) == 0) {
    svg.append(block.data(), std::fread(block.data(), 1, block.size(), output));
  }
  const bool succeeded = output != nullptr && pclose(output) == 0;
  if (!succeeded || svg.find("<svg") == std::string::npos)
    fail(ErrorKind::unsupported, "--html needs Graphviz's `dot`; install the package graphviz");

  // Each graph is a document of its own, with a preamble.
  std::string elements;
  for (std::size_t start = svg.find("<svg"); start != std::string::npos;
       start = svg.find("<svg", start + 1)) {
    elements += svg.substr(start, svg.find("</svg>", start) - start) + "</svg>\n";
  }
  return elements;
}

/// The box after the last of each piece.
std::vector<std::size_t> piece_ends(const GraphDrawing& drawing) {
  constexpr std::size_t shortest = 100;
  constexpr std::size_t longest = 300;
  std::vector<int> arrows_cut(drawing.boxes.size() + 1);
  for (const GraphDrawing::Arrow& arrow : drawing.arrows) {
    ++arrows_cut[arrow.from + 1];
    --arrows_cut[arrow.to + 1];
  }
  std::partial_sum(arrows_cut.begin(), arrows_cut.end(), arrows_cut.begin());

  std::vector<std::size_t> ends;
  for (auto start = arrows_cut.begin();
       arrows_cut.end() - start > std::ptrdiff_t{shortest + longest};) {
    start = std::min_element(start + shortest, start + longest);
    ends.push_back(start - arrows_cut.begin());
  }
  ends.push_back(drawing.boxes.size());
  return ends;
}

}  // namespace

std::string GraphDrawing::to_svg() const {
  std::string source;
  std::size_t box = 0;
  auto arrow = arrows.begin();
  for (const std::size_t end : piece_ends(*this)) {
    source +=
        "digraph {\nranksep=0.25; nodesep=0.25; nslimit=4; bgcolor=transparent\n"
        "node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=12, height=0.3]\n"
        "edge [fontname=Helvetica, fontsize=9, arrowsize=0.6]\n";
    const std::size_t start = box;
    for (; box < end; ++box) source += text("n{0} [id=n{0}, label=\"{1}\"]\n", box, boxes[box]);
    std::set<std::size_t> above;
    for (; arrow != arrows.end() && arrow->to < end; ++arrow) {
      if (arrow->from < start && above.insert(arrow->from).second) {
        source += text("n{} [shape=plain, style=solid, label=\"{}, above\"]\n", arrow->from,
                       boxes[arrow->from]);
      }
      source += text("n{} -> n{} [label=\" {}\"]\n", arrow->from, arrow->to, arrow->label);
    }
    source += "}\n";
  }
  return run_graphviz(source);
}

}  // namespace tercel
