#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "dla/plan.h"
#include "engine/loaded_model.h"

namespace tercel {

/// What can be learned about a model without running it. As much is filled in as the model allows.
struct Inspection {
  struct Finding {
    std::string node;
    std::string op_type;
    std::string detail;
  };

  std::string file;
  Model model;  ///< Its graph is specialised if `has_shapes`, and every node has a name.
  bool has_shapes = false;
  std::string obstacle;  ///< Why it cannot run, or why its shapes are not known.

  std::string task = "unknown";  ///< Or "classify" or "detect".
  std::string head;
  Index parameters = 0;
  Index weight_bytes = 0;
  double flops = 0;
  Index activation_bytes = 0;  ///< The most that are live at once, in the model's own types.
  std::vector<Finding> unsupported;
  std::vector<Finding> baked_batch;

  /// For each node whose output is never stored: the node in whose kernel it ends up.
  std::map<std::string, std::string> fused_into;
  std::map<std::string, double> seconds;  ///< By node, if profiled.
  std::optional<dla::Plan> dla;           ///< Points into the graph.
};

struct InspectOptions {
  Options engine;
  Shapes shapes;
  Index batch = 0;
  std::optional<dla::Chip> chip;
  bool profile = false;
};

/// Fails only if the file cannot be read, or if what `options` asks for needs unknown shapes.
Inspection inspect(const std::filesystem::path& path, const InspectOptions& options);

std::string to_text(const Inspection& inspection);
Json to_json(const Inspection& inspection);

/// One self-contained page with the graph. Needs Graphviz's `dot` on the PATH.
std::string to_html(const Inspection& inspection);

}  // namespace tercel
