#include "result_text.h"

#include <algorithm>

#include "base/text.h"
#include "terminal.h"

namespace tercel::cli {
namespace {

std::string describe_vector(std::span<const float> vector) {
  std::string start;
  for (const float value : vector.first(std::min<std::size_t>(vector.size(), 4)))
    start += text("{:.3f}, ", value);
  return text("{} values [{}...]", vector.size(), start);
}

std::string describe_row(const Result& result, std::size_t row) {
  std::vector<std::string> parts;
  if (!result.classes.empty()) {
    const std::string name = text("{} ({})", result.labels[row], result.classes[row]);
    parts.push_back(
        text("{:5.1f}%  {:<{}}", result.scores[row] * 100, name, result.boxes.empty() ? 1 : 20));
  }
  if (!result.boxes.empty()) {
    const Box& box = result.boxes[row];
    parts.back() += text(" [{:.0f}, {:.0f}, {:.0f}, {:.0f}]", box.x1, box.y1, box.x2, box.y2);
  }
  if (!result.attributes.empty()) parts.push_back(text("of '{}'", result.attributes[row]));
  if (!result.masks.empty())
    parts.push_back(text("a mask of {} pixels", std::ranges::count(result.masks[row].values, 1)));
  if (!result.keypoints.empty())
    parts.push_back(text("{} keypoints", result.keypoints[row].size()));
  if (!result.texts.empty()) parts.push_back(printable(result.texts[row]));
  if (!result.vectors.empty()) parts.push_back(describe_vector(result.vectors[row]));
  return join(parts, "  ");
}

void print_rows(const Result& result, const std::string& indent) {
  if (result.task == Task::depth && !result.map.empty()) {
    const auto [least, most] = std::ranges::minmax(result.map.values);
    print(text("{}depth from {:.4g} to {:.4g}", indent, least, most));
  }
  for (std::size_t row = 0; row < result.size(); ++row) {
    print(indent + describe_row(result, row));
    if (result.found.empty()) continue;
    for (const Result& finding : result.found[row]) print_rows(finding, indent + "    ");
  }
}

}  // namespace

void print_result(const std::string& source, const Result& result) {
  print(printable(source) + (result.size() == 0 && result.map.empty() ? ": nothing found" : ""));
  print_rows(result, "  ");
}

}  // namespace tercel::cli
