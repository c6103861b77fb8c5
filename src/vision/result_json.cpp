#include "vision/result_json.h"

#include <cmath>
#include <utility>

#include "vision/results.h"

namespace tercel {
namespace {

/// COCO's: the lengths of runs down the picture's columns, off the mask and on it in turn.
Json run_lengths(const Mask& mask, Index width, Index height) {
  std::vector<Index> counts;
  Index run_start = 0;
  bool is_on = false;
  const auto reach = [&](Index position, bool value) {
    if (value == is_on) return;
    counts.push_back(position - std::exchange(run_start, position));
    is_on = value;
  };
  for (int x = 0; x < mask.width; ++x) {
    const Index first = (mask.left + x) * height + mask.top;
    for (int y = 0; y < mask.height; ++y)
      reach(first + y, mask.values[Index{y} * mask.width + x] != 0);
    const bool runs_into_next_column = mask.height == height && x + 1 < mask.width;
    if (!runs_into_next_column && first + mask.height < width * height)
      reach(first + mask.height, false);
  }
  counts.push_back(width * height - run_start);
  return {{"size", {height, width}}, {"counts", counts}};
}

Json json_of_vector(const std::vector<float>& vector) {
  Json values = Json::array();
  for (const float value : vector) values.push_back(rounded(value, 7));
  return values;
}

void add_findings(Json& json, const Result& result);

Json json_of_object(const Result& result, std::size_t row) {
  Json json = json_of(
      Detection{result.classes[row], result.scores[row], result.boxes[row], result.labels[row]});
  if (!result.ids.empty()) json["id"] = result.ids[row];
  if (!result.keypoints.empty()) {
    Json& keypoints = json["keypoints"] = Json::array();
    for (const auto [x, y, score] : result.keypoints[row])
      keypoints.push_back({rounded(x, 2), rounded(y, 2), rounded(score, 4)});
  }
  if (!result.corners.empty()) {
    for (const auto [x, y] : result.corners[row])
      json["corners"].push_back({rounded(x, 2), rounded(y, 2)});
  }
  if (!result.texts.empty()) json["text"] = result.texts[row];
  if (!result.masks.empty())
    json["mask"] = run_lengths(result.masks[row], result.width, result.height);
  if (!result.vectors.empty()) json["embedding"] = json_of_vector(result.vectors[row]);
  if (!result.found.empty()) {
    for (const Result& finding : result.found[row]) add_findings(json, finding);
  }
  return json;
}

/// Lists that `json` has already grow, since several models may follow one.
void add_findings(Json& json, const Result& result) {
  const auto list = [&](const char* key) -> Json& {
    return json.contains(key) ? json[key] : json[key] = Json::array();
  };
  switch (result.task) {
    case Task::classify: {
      Json& classes = list("classes");
      const Json items = json_of(classifications_of(result));
      for (std::size_t i = 0; i < items.size(); ++i) {
        classes.push_back(items[i]);
        if (!result.attributes.empty()) classes.back()["output"] = result.attributes[i];
      }
      break;
    }
    case Task::segment:
    case Task::matte: {
      Json& shares = json["shares"] = Json::object();
      for (std::size_t i = 0; i < result.classes.size(); ++i)
        shares[std::to_string(result.classes[i])] = rounded(result.scores[i], 6);
      break;
    }
    case Task::depth: break;
    case Task::embed:
      if (!result.vectors.empty()) json["embedding"] = json_of_vector(result.vectors[0]);
      break;
    default: {
      Json& detections = list("detections");
      for (std::size_t row = 0; row < result.boxes.size(); ++row)
        detections.push_back(json_of_object(result, row));
    }
  }
}

}  // namespace

Json json_of(const Result& result) {
  Json json{{"task", name_of(result.task)}};
  add_findings(json, result);
  return json;
}

std::string to_json(const Result& result) {
  check_columns(result);
  return to_line(json_of(result));
}

double rounded(double value, int decimals) {
  const double scale = std::pow(10, decimals);
  return std::round(value * scale) / scale;
}

Json json_of(const Detection& detection) {
  const auto& [class_id, score, box, label] = detection;
  const Json corners{rounded(box.x1, 2), rounded(box.y1, 2), rounded(box.x2, 2),
                     rounded(box.y2, 2)};
  return {{"class", class_id}, {"label", label}, {"score", rounded(score, 6)}, {"box", corners}};
}

Json json_of(std::span<const Classification> classes) {
  Json items = Json::array();
  for (const auto& [class_id, score, label] : classes) {
    items.push_back({{"class", class_id}, {"label", label}, {"score", rounded(score, 6)}});
  }
  return items;
}

}  // namespace tercel
