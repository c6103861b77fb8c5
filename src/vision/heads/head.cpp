#include "vision/heads/head.h"

#include <algorithm>

#include "base/strings.h"

namespace tercel {
namespace {

/// Where shapes are alike, the head with the more telling evidence comes first.
constexpr std::array all_heads{
    &nms_plugin_head,   &yolov3_nms_head,    &yolov7_nms_head, &rt_detr_finished_head,
    &rt_detr_rows_head, &yolov10_head,       &yolo_rows_head,  &yolov5_head,
    &yolov8_head,       &yolox_head,         &ssd_head,        &rt_detr_head,
    &detr_head,         &detectnet_head,     &yolov8_raw_head, &yolov3_decoded_head,
    &yolov5_raw_head,   &scaled_yolov4_head, &yolov3_head,     &yolov2_head};

std::vector<std::string> head_names() {
  std::vector<std::string> names(all_heads.size());
  std::ranges::transform(all_heads, names.begin(), &Head::name);
  std::ranges::sort(names);
  return names;
}

}  // namespace

const Head* recognise_head(const Outline& outline) {
  // Ultralytics' other tasks have a detector's shapes, with more than classes in them.
  if (const std::string task = outline.says("task"); !task.empty() && task != "detect") {
    return nullptr;
  }
  const auto is_likely = [&](const Head* head) { return head->match(outline) == Match::likely; };
  const auto* found = std::ranges::find_if(all_heads, is_likely);
  return found != all_heads.end() ? *found : nullptr;
}

const Head& head_named(std::string_view name) {
  const auto* found = std::ranges::find(all_heads, name, &Head::name);
  if (found != all_heads.end()) return **found;
  fail("'{}' is not one of {}{}", name, join(head_names()), suggestion(name, head_names()));
}

const Head& choose_head(const Outline& outline) {
  if (const std::string name = outline.says("tercel.head"); !name.empty()) {
    const Head& head = head_named(name);
    if (head.match(outline) != Match::no) return head;
    fail("the head {} cannot read outputs {}; leave --head out, or see docs/detectors.md", name,
         outline.describe_outputs());
  }
  if (const std::string name = outline.says("tercel.likely_head"); !name.empty()) {
    if (head_named(name).match(outline) != Match::no) return head_named(name);
  }
  if (const Head* head = recognise_head(outline)) return *head;
  if (outline.is_classifier()) {
    fail("this is a classifier ({}), not a detector; use `tercel classify`",
         outline.describe_outputs());
  }
  const std::string task = outline.says("task");
  fail(
      "no known detector head matches its outputs, {}{}. Name one with --head ({}), or give the "
      "C++ API a decoder of your own, as examples/custom_decoder.cpp does",
      outline.describe_outputs(), task.empty() ? "" : text(" (its task is '{}')", task),
      join(head_names()));
}

std::vector<Candidate> read_selection(const PictureResults& results,
                                      std::array<std::size_t, 4> positions) {
  const auto count = results.part(positions[0]).to_vector<Index>().at(0);
  const std::vector<float> boxes = results.floats(positions[1]);
  const std::vector<float> scores = results.floats(positions[2]);
  const std::vector<float> classes = results.floats(positions[3]);
  std::vector<Candidate> kept;
  for (Index i = 0; i < std::min(count, std::ssize(scores)); ++i) {
    const float* box = &boxes.at(4 * i + 3) - 3;
    kept.push_back({{box[0], box[1], box[2], box[3]}, scores[i], class_from(classes.at(i))});
  }
  return kept;
}

}  // namespace tercel
