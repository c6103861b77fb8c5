// YOLO-NAS and DAMO-YOLO: corners in pixels and probabilities, in two outputs. YOLO-NAS has its
// boxes first, and may also suppress them itself.

#include "vision/heads/grids.h"
#include "vision/heads/pairs.h"

namespace tercel {
namespace {

template <bool BoxesLead>
Match match_corner_lists(const Outline& outline) {
  const auto pair = ScoresAndBoxes::of(outline);
  if (!pair || outline.outputs.size() != 2) return {};
  const OutputOutline& scores = outline.outputs[pair->scores];
  const bool is_family = (pair->boxes == 0) == BoxesLead && !scores.follows("Softmax") &&
                         !grids_holding(outline, scores.shape[1], 1).empty();
  return {.fits = true, .graph = is_family && scores.follows("Sigmoid"), .shapes = is_family};
}

Candidates decode_corner_lists(HeadBuilder& builder) {
  const auto [scores, boxes] = ScoresAndBoxes::of(builder.outline).value();
  return {
      .boxes = builder.own_output(boxes), .scores = builder.own_output(scores), .centred = false};
}

// Suppressed: counts, corners, scores and classes, or rows of picture, corners, score and class.
bool gives_flat_rows(const Outline& outline) { return outline.outputs.size() == 1; }

Match match_yolo_nas_nms(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  const bool is_flat = outputs.size() == 1 && outputs[0].rank() <= 2 &&
                       (outputs[0].shape.back() == 7 || outputs[0].shape.back() < 0);
  const bool is_batched = outputs.size() == 4 && !is_float(outputs[0].dtype) &&
                          outputs[1].rank() == 3 && outputs[1].shape[2] == 4;
  return {.fits = is_flat || is_batched,
          .names = outputs[0].is_named("flat_predictions num_predictions"),
          .shapes = is_batched};
}

std::vector<Candidate> read_yolo_nas_nms(const Outline& outline, const PictureResults& results) {
  if (outline.outputs.size() == 4) return read_selection(results);
  const auto rows = results.output(0).to_vector<float>();
  std::vector<Candidate> candidates;
  for (std::size_t first = 0; first + 7 <= rows.size(); first += 7) {
    const float* row = &rows[first];
    if (row[0] != static_cast<float>(results.index) || row[6] < 0) continue;
    candidates.push_back({{row[1], row[2], row[3], row[4]}, row[5], class_from(row[6])});
  }
  return candidates;
}

}  // namespace

extern const Head yolo_nas_head{.name = "yolo-nas",
                                .match = match_corner_lists<true>,
                                .decode = selected<decode_corner_lists>,
                                .conventions = ultralytics_conventions};

extern const Head yolo_nas_nms_head{.name = "yolo-nas-nms",
                                    .match = match_yolo_nas_nms,
                                    .decode = finished<read_yolo_nas_nms>,
                                    .conventions = ultralytics_conventions,
                                    .mixes_pictures = gives_flat_rows};

extern const Head damo_yolo_head{.name = "damo-yolo",
                                 .match = match_corner_lists<false>,
                                 .decode = selected<decode_corner_lists>,
                                 .conventions = {.std = "1"},
                                 .threshold = 0.4F};

}  // namespace tercel
