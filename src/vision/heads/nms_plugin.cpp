// Models that end in TensorRT's EfficientNMS or BatchedNMS plugin, as YOLOv7's end-to-end export
// does. Their four outputs are counts, corners, scores and classes.

#include <algorithm>

#include "vision/heads/boxes.h"

namespace tercel {
namespace {

const Node* find_nms_plugin(const Outline& outline) {
  for (const Node& node : outline.model->graph.nodes()) {
    const std::string& kind = node.source.op_type;
    const bool is_plugin = kind == "EfficientNMS_TRT" || kind.starts_with("BatchedNMS");
    if (is_plugin && node.outputs.size() == 4) return &node;
  }
  return nullptr;
}

/// Where each of the plugin's outputs is among the graph's, perhaps after a cast or a reshape.
std::optional<std::array<std::size_t, 4>> plugin_positions(const Outline& outline) {
  const Node* plugin = find_nms_plugin(outline);
  if (plugin == nullptr) return std::nullopt;
  std::vector<const Value*> origins;
  for (const Graph::Output& output : outline.model->graph.outputs()) {
    const Value* value = output.value;
    while (value != nullptr && value->producer != nullptr && value->producer != plugin) {
      value = value->producer->input(0);
    }
    origins.push_back(value);
  }
  std::array<std::size_t, 4> positions{};
  for (std::size_t i = 0; i < positions.size(); ++i) {
    positions[i] = std::ranges::find(origins, plugin->outputs[i]) - origins.begin();
    if (positions[i] == origins.size()) return std::nullopt;
  }
  return positions;
}

bool gives_unit_boxes(const Node& plugin) {
  if (plugin.source.op_type == "EfficientNMS_TRT") return false;
  const auto found = plugin.source.attributes.find("isNormalized");
  const Index* flag =
      found != plugin.source.attributes.end() ? std::get_if<Index>(&found->second) : nullptr;
  return flag == nullptr || *flag != 0;
}

Match match_nms_plugin(const Outline& outline) {
  return {.fits = plugin_positions(outline).has_value(), .names = true, .graph = true};
}

std::vector<Candidate> read_nms_plugin(const Outline& outline, const PictureResults& results) {
  std::vector<Candidate> candidates = read_selection(results, plugin_positions(outline).value());
  // Exporters leave isNormalized on for boxes in pixels too, so the values have the last word.
  const auto is_small = [](const Candidate& it) { return greater(it.box.x2, it.box.y2) <= 2; };
  if (gives_unit_boxes(*find_nms_plugin(outline)) && std::ranges::all_of(candidates, is_small)) {
    const auto width = static_cast<float>(outline.width);
    const auto height = static_cast<float>(outline.height);
    for (auto& [box, score, class_id, row] : candidates) {
      box = {box.x1 * width, box.y1 * height, box.x2 * width, box.y2 * height};
    }
  }
  return candidates;
}

}  // namespace

extern const Head nms_plugin_head{.name = "nms-plugin",
                                  .match = match_nms_plugin,
                                  .decode = finished<read_nms_plugin>,
                                  .conventions = ultralytics_conventions};

}  // namespace tercel
