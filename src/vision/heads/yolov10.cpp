// Rows of corners, score and class, [B, K, 6]: YOLOv10 and later, which need no suppression, and
// exports of other versions that pick each box's class in the graph.

#include "vision/heads/head.h"

namespace tercel {
namespace {

bool gives_rows_of_six(const Outline& outline) {
  const Shape& shape = outline.outputs[0].shape;
  return outline.outputs.size() == 1 && shape.size() == 3 && shape[2] == 6;
}

Match match_yolov10(const Outline& outline) {
  constexpr Index usual_rows = 300;
  if (!gives_rows_of_six(outline)) return Match::no;
  return match_if(true, outline.says("end2end") == "True" || outline.has("TopK") ||
                            outline.has("NonMaxSuppression") ||
                            outline.outputs[0].shape[1] == usual_rows);
}

Match match_yolo_rows(const Outline& outline) {
  return match_if(gives_rows_of_six(outline), outline.outputs[0].follows("ArgMax"));
}

std::vector<Candidate> read_rows_of_six(const Outline& /*outline*/, const PictureResults& results) {
  const std::vector<float> rows = results.floats(0);
  std::vector<Candidate> candidates;
  for (std::size_t first = 0; first + 6 <= rows.size(); first += 6) {
    const float* row = &rows[first];
    candidates.push_back({{row[0], row[1], row[2], row[3]}, row[4], class_from(row[5])});
  }
  return candidates;
}

}  // namespace

const Head yolov10_head{.name = "yolov10",
                        .match = match_yolov10,
                        .read = read_rows_of_six,
                        .conventions = ultralytics_conventions,
                        .overlaps = false};

const Head yolo_rows_head{.name = "yolo-rows",
                          .match = match_yolo_rows,
                          .read = read_rows_of_six,
                          .conventions = ultralytics_conventions};

}  // namespace tercel
