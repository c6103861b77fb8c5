#include "vision/results.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/index.h"

namespace tercel {

std::size_t Result::size() const {
  std::size_t rows = 0;
  for_each_column(
      [&](const char* /*name*/, auto column) { rows = std::max(rows, (this->*column).size()); });
  return rows;
}

Region region_of(const ImageView& image, const Result& result, std::size_t row) {
  if (row >= result.boxes.size()) fail("there is no box in row {} of this result", row);
  Region region{.image = image, .box = result.boxes[row], .is_object = true};
  if (row < result.corners.size()) region.corners = result.corners[row];
  if (row < result.keypoints.size()) region.landmarks = result.keypoints[row];
  return region;
}

void check_columns(const Result& result) {
  const std::size_t rows = result.size();
  for_each_column([&](const char* /*name*/, auto column) {
    const std::size_t entries = (result.*column).size();
    if (entries != 0 && entries != rows)
      fail("a result has columns of {} and of {} rows", entries, rows);
  });
  const bool has_shapes = !result.boxes.empty() || !result.masks.empty();
  if ((has_shapes || !result.classes.empty()) &&
      (result.classes.empty() || result.scores.empty() || result.labels.empty())) {
    fail("a result's objects each need a class, a score and a label");
  }
  const auto is_whole = [](const auto& patch) {
    return patch.width >= 0 && patch.height >= 0 &&
           std::ssize(patch.values) == Index{patch.width} * patch.height;
  };
  if (!is_whole(result.map) || !std::ranges::all_of(result.masks, is_whole))
    fail("a mask or a map needs a value for each of its pixels");
  for (const std::vector<Result>& findings : result.found)
    std::ranges::for_each(findings, check_columns);
}

Result rows_of(Result result, std::span<const std::size_t> rows) {
  for_each_column([&](const char* /*name*/, auto column) {
    auto all = std::exchange(result.*column, {});
    if (all.empty()) return;
    for (const std::size_t row : rows) (result.*column).push_back(std::move(all.at(row)));
  });
  return result;
}

void append_rows(Result& to, Result from) {
  const std::size_t first = to.size();
  const std::size_t added = from.size();
  for_each_column([&](const char* /*name*/, auto column) {
    if ((to.*column).empty() && (from.*column).empty()) return;
    (to.*column).resize(first + added);
    std::ranges::move(from.*column, (to.*column).begin() + first);
  });
}

void add_finding(Result& objects, std::size_t row, Result finding, bool finds_objects) {
  const std::size_t rows = objects.size();
  const auto take = [&](auto column) {
    (objects.*column).resize(rows);
    if (!(finding.*column).empty())
      (objects.*column).at(row) = std::move((finding.*column).front());
  };
  if (!finds_objects && finding.task == Task::pose) {
    take(&Result::keypoints);
  } else if (!finds_objects && finding.task == Task::ocr) {
    take(&Result::texts);
    if (objects.task == Task::ocr) take(&Result::scores);  // How sure the reader is says more.
  } else if (finding.task == Task::embed) {
    take(&Result::vectors);
  } else {
    objects.found.resize(rows);
    objects.found.at(row).push_back(std::move(finding));
  }
}

std::vector<Detection> detections_of(const Result& result) {
  std::vector<Detection> detections;
  detections.reserve(result.boxes.size());
  for (std::size_t i = 0; i < result.boxes.size(); ++i) {
    detections.push_back({result.classes[i], result.scores[i], result.boxes[i], result.labels[i]});
  }
  return detections;
}

std::vector<Classification> classifications_of(const Result& result) {
  std::vector<Classification> classes;
  classes.reserve(result.classes.size());
  for (std::size_t i = 0; i < result.classes.size(); ++i)
    classes.push_back({result.classes[i], result.scores[i], result.labels[i]});
  return classes;
}

Result result_of(std::span<const Detection> detections) {
  Result result;
  for (const auto& [class_id, score, box, label] : detections) {
    result.boxes.push_back(box);
    result.scores.push_back(score);
    result.classes.push_back(class_id);
    result.labels.push_back(label);
  }
  return result;
}

}  // namespace tercel
