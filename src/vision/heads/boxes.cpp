#include "vision/heads/boxes.h"

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "vision/class_filter.h"

namespace tercel {
namespace {

/// `classes` is zero if the outputs do not tell. If nothing does, the model is likely COCO's.
Labels labels_of_boxes(Index classes, const UsualLabels& usual, const Outline& outline,
                       Settings& settings) {
  Labels labels = given_labels(settings);
  const Index likely = classes > 0 ? classes : outline.inner_classes;
  if (labels.empty() && !usual.names.empty() &&
      (likely == 0 || likely == std::ssize(usual.names))) {
    labels = usual.names;
    settings.assume_labels(usual.data_set);
  }
  if (labels.empty()) labels = built_in_labels(likely > 0 ? likely : 80, settings);
  // A config's count may be stale, so it counts only where the model says nothing better.
  if (const std::string stated = settings.given("class_count"); classes == 0 && !stated.empty()) {
    classes = likely == std::ssize(labels) ? likely : parse_number<Index>(stated);
  }
  if (classes > 0) return fit_labels(std::move(labels), classes, settings);

  // Only a count can tell a blank that holds a class's place from one that is spacing.
  const auto blank = std::ranges::find(labels, "");
  if (blank == labels.end()) return labels;
  if (outline.inner_classes > 1) return fit_labels(labels, outline.inner_classes, settings);
  fail(
      "label {} is blank, and the model does not tell how many classes it has; give --labels a "
      "file with no blank line between its names",
      blank - labels.begin() + 1);
}

/// Fails on boxes that a model of the head's family cannot have given. `classes` may be zero.
void check_boxes(std::span<const Candidate> boxes, Index classes) {
  constexpr const char* advice = "so it is not of that family; name its --task or --head";
  float farthest = 0;
  for (const auto& [box, score, class_id, row] : boxes) {
    constexpr float most = 1.02F;  // Quantised scores may round up.
    if (score > most) {
      fail(
          "it gives a score of {:.4g}, where a probability belongs. Its rows may also hold "
          "keypoints, an angle or "
          "logits, {}",
          score, advice);
    }
    if (class_id < 0) fail("it gives no whole number where a class belongs, {}", advice);
    if (classes > 0 && class_id >= classes)
      fail("it gives class {} of {}, {}", class_id, classes, advice);
    if (std::isnan(box.x1 + box.y1) || std::isnan(box.x2 + box.y2)) {
      fail("its boxes are not finite; check --mean and --std, or try --precision fp32");
    }
    farthest = std::max(
        {farthest, std::abs(box.x1), std::abs(box.y1), std::abs(box.x2), std::abs(box.y2)});
  }
  constexpr float least_reach = 5;  // No network sees an object in so few pixels of its corner.
  if (farthest > 0 && farthest < least_reach) {
    fail("its boxes are in 0..1 or in cells, where pixels belong, {}", advice);
  }
}

}  // namespace

Boxes select_boxes(HeadBuilder& builder, const Candidates& candidates) {
  const PredictorOptions& options = builder.options;
  const Shape shape = candidates.scores->shape();
  // Unwanted classes are taken out afterwards, and must not have used up the places.
  const Index spare = options.classes.empty() ? 0 : 1000;
  const Index most = std::max<Index>(*options.max_detections + spare, candidates.least_kept);
  const Index all = shape[1] * (candidates.best_class_only ? 1 : shape[2]);
  const SelectionRule rule{.score_threshold = *options.threshold,
                           .iou_threshold = candidates.overlap ? *options.iou : 1,
                           .max_boxes = static_cast<int>(std::clamp<Index>(all, 1, most)),
                           .centred = candidates.centred,
                           .logits = candidates.logits,
                           .best_class_only = candidates.best_class_only};
  const Index boxes_each = candidates.boxes->rank() == 4 ? candidates.boxes->shape()[2] : 1;
  Value* boxes = builder.reshape(candidates.boxes, {shape[0], shape[1], boxes_each, 4});
  auto select = std::make_shared<SelectBoxes>(rule);
  select->gives_origins = true;
  Values inputs{boxes, candidates.scores};
  if (candidates.objectness != nullptr) inputs.push_back(candidates.objectness);
  const Values kept = builder.add_node(select, inputs);
  builder.drop_outputs();
  for (Value* value : kept) builder.give(value);
  return {.read = [](const PictureResults& results) { return read_selection(results); },
          .classes = shape[2],
          .origins = kept[SelectBoxes::origins_output]};
}

Value* rows_of_kept(HeadBuilder& builder, const Boxes& boxes, Value* values) {
  const Shape& kept = boxes.origins->shape();
  return builder.gather(values, builder.reshape(boxes.origins, {kept[0], kept[1], 1}), 1);
}

std::span<const float> BoxRows::of(const PictureResults& results, const Candidate& box) const {
  const std::span<const float> rows = results.floats(output);
  if ((box.row + 1) * stride > std::ssize(rows))
    fail("one of its outputs has fewer rows than there are boxes");
  return rows.subspan(box.row * stride + first_column, stride - first_column);
}

AddDetails add_keypoints(const BoxRows& rows, Index width) {
  return
      [=](const PictureResults& results, const Candidate& candidate, Box& /*box*/, Result& result) {
        const std::span<const float> row = rows.of(results, candidate);
        std::vector<Keypoint>& keypoints = result.keypoints.emplace_back();
        for (Index i = 0; i + width <= std::ssize(row); i += width) {
          const Point point = results.within_region(row[i], row[i + 1]);
          keypoints.push_back({point.x, point.y, width == 3 ? row[i + 2] : 1});
        }
        return true;
      };
}

UsualLabels labels_for_keypoints(Index count) {
  const bool is_body = count == 17 || count == 18 || count == 26 || count == 133;
  return {Labels{is_body ? "person" : count == 21 ? "hand" : "0"}};
}

Decoding report_boxes(HeadBuilder& builder, Boxes boxes, AddDetails details,
                      const UsualLabels& usual) {
  Labels labels = labels_of_boxes(boxes.classes, usual, builder.outline, builder.settings);
  const bool names_its_classes = !builder.outline.says("names").empty() &&
                                 builder.settings.given("labels").empty() &&
                                 !builder.options.decoder;
  const Index classes = names_its_classes ? std::ssize(labels) : boxes.classes;
  const ClassFilter wanted(builder.options.classes, labels, classes);
  const SelectionRule rule{.score_threshold = *builder.options.threshold,
                           .iou_threshold = boxes.overlap ? *builder.options.iou : 1,
                           .max_boxes = *builder.options.max_detections};
  const bool is_checked = !builder.options.decoder;
  const auto read = [=, read_boxes = std::move(boxes.read), add_details = std::move(details)](
                        const PictureResults& results, Result& result) {
    std::vector<Candidate> found = read_boxes(results);
    std::erase_if(found, [&](const Candidate& it) {
      return !(it.score >= rule.score_threshold && it.score > 0);
    });
    if (is_checked) check_boxes(found, classes);
    std::erase_if(found, [&](const Candidate& it) { return !wanted(it.class_id); });
    for (const Candidate& candidate : suppress(rule, std::move(found))) {
      const Point first = results.within_region(candidate.box.x1, candidate.box.y1);
      const Point last = results.within_region(candidate.box.x2, candidate.box.y2);
      Box box{first.x, first.y, last.x, last.y};
      if (add_details && !add_details(results, candidate, box, result)) continue;
      result.boxes.push_back(box);
      result.scores.push_back(candidate.score);
      result.classes.push_back(candidate.class_id);
    }
  };
  return {read, std::move(labels)};
}

std::vector<Candidate> read_selection(const PictureResults& results,
                                      std::array<std::size_t, 4> positions) {
  const std::span<const float> counts = results.floats(positions[0]);
  const std::span<const float> scores = results.floats(positions[2]);
  const Index count =
      counts.empty() ? 0 : std::clamp<Index>(convert<int>(counts[0]), 0, std::ssize(scores));
  return read_box_lists(results.floats(positions[1]), scores.first(count),
                        results.floats(positions[3]));
}

std::vector<Candidate> read_box_rows(std::span<const float> rows, Index stride, bool centred) {
  std::vector<Candidate> candidates;
  for (int i = 0; (i + 1) * stride <= std::ssize(rows); ++i) {
    const float* row = &rows[i * stride];
    candidates.push_back({corners_of({.centred = centred}, row[0], row[1], row[2], row[3]), row[4],
                          class_from(row[5]), i});
  }
  return candidates;
}

std::vector<Candidate> read_box_lists(std::span<const float> corners, std::span<const float> scores,
                                      std::span<const float> classes) {
  std::vector<Candidate> candidates;
  for (int i = 0; i < std::min({std::ssize(corners) / 4, std::ssize(scores), std::ssize(classes)});
       ++i) {
    const float* box = &corners[4 * i];
    candidates.push_back({{box[0], box[1], box[2], box[3]}, scores[i], class_from(classes[i]), i});
  }
  return candidates;
}

int class_from(float value) {
  const int nearest = convert<int>(value + 0.5F);
  return std::abs(value - static_cast<float>(nearest)) < 0.1F ? nearest : -1;
}

}  // namespace tercel
