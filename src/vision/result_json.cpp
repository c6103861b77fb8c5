#include "vision/result_json.h"

#include <cmath>

namespace tercel {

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
