// Rows of corners, score and class, [B, K, 6]: YOLOv10 and later, which need no suppression, and
// exports of other versions that pick each box's class in the graph.

#include "vision/heads/boxes.h"

namespace tercel {
namespace {

bool gives_rows_of_six(const Outline& outline) {
  const Shape& shape = outline.outputs[0].shape;
  return outline.outputs.size() == 1 && shape.size() == 3 && shape[2] == 6;
}

bool selects_its_rows(const Outline& outline) {
  return outline.has("TopK") || outline.has("NonMaxSuppression");
}

/// A DETR's rows are alike, and it chooses its queries by TopK.
bool samples_queries(const Outline& outline) {
  return outline.has("GridSample") || outline.says("head") == "RTDETRDecoder";
}

Match match_yolov10(const Outline& outline) {
  constexpr Index usual_rows = 300;
  if (!gives_rows_of_six(outline)) return {};
  if (samples_queries(outline)) return {.fits = true};
  return {.fits = true,
          .metadata = outline.says("end2end") == "True",
          .graph = selects_its_rows(outline),
          .shapes = outline.outputs[0].shape[1] == usual_rows};
}

Match match_yolo_rows(const Outline& outline) {
  return {.fits = gives_rows_of_six(outline),
          .graph = outline.outputs[0].follows("ArgMax") &&
                   (samples_queries(outline) || !selects_its_rows(outline))};
}

std::vector<Candidate> read_rows_of_six(const Outline& /*outline*/, const PictureResults& results) {
  return read_box_rows(results.floats(0), 6);
}

}  // namespace

extern const Head yolov10_head{.name = "yolov10",
                               .match = match_yolov10,
                               .decode = finished<read_rows_of_six>,
                               .conventions = ultralytics_conventions};

extern const Head yolo_rows_head{.name = "yolo-rows",
                                 .match = match_yolo_rows,
                                 .decode = finished<read_rows_of_six, true>,
                                 .conventions = ultralytics_conventions};

}  // namespace tercel
