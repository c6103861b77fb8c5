// DETR and RT-DETR: a few hundred queries, each with a centre and size in 0..1, and no suppression.

#include <algorithm>

#include "vision/heads/head.h"
#include "vision/heads/pairs.h"

namespace tercel {
namespace {

constexpr Index most_queries = 1000;
constexpr Index rt_detr_queries = 300;

/// Likely if a few queries have logits, and boxes that are not raw offsets as an SSD's would be.
Match match_queries(const Outline& outline, Index least_classes, bool is_family) {
  const auto pair = ScoresAndBoxes::of(outline);
  if (!pair) return Match::no;
  const OutputOutline& logits = outline.outputs[pair->scores];
  return match_if(logits.shape[2] >= least_classes,
                  is_family && logits.shape[1] <= most_queries && !logits.follows("Softmax"));
}

Match match_detr(const Outline& outline) { return match_queries(outline, 2, true); }

/// The last class stands for no object.
Candidates decode_detr(HeadBuilder& builder) {
  const auto [logits, boxes] = ScoresAndBoxes::of(builder.outline).value();
  Value* probabilities = builder.softmax(builder.output(logits));
  return {builder.in_pixels(builder.output(boxes)),
          builder.columns(probabilities, 0, probabilities->shape()[2] - 1)};
}

Match match_rt_detr(const Outline& outline) {
  const Shape& shape = outline.outputs[0].shape;
  return match_queries(
      outline, 1, outline.has("GridSample") || (shape.size() == 3 && shape[1] == rt_detr_queries));
}

Candidates decode_rt_detr(HeadBuilder& builder) {
  const auto [logits, boxes] = ScoresAndBoxes::of(builder.outline).value();
  return {.boxes = builder.in_pixels(builder.output(boxes)),
          .scores = builder.output(logits),
          .logits = true,
          .best_class_only = false};
}

// Ultralytics' export: [B, 300, 4 + C], with probabilities.
Match match_rt_detr_rows(const Outline& outline) {
  const OutputOutline& output = outline.outputs[0];
  if (outline.outputs.size() != 1 || output.rank() != 3 || output.shape[2] < 5) return Match::no;
  const bool is_family = outline.has("GridSample") || outline.says("head") == "RTDETRDecoder" ||
                         (output.shape[1] == rt_detr_queries && output.shape[2] > 7);
  // Six columns may instead be a box, a score and a class, which only a choice of class can give.
  const bool picks_classes =
      output.shape[2] == 6 && (output.follows("ArgMax") || output.follows("Mod"));
  return match_if(true, is_family && !picks_classes);
}

Candidates decode_rt_detr_rows(HeadBuilder& builder) {
  Value* rows = builder.output(0);
  return {builder.in_pixels(builder.columns(rows, 0, 4)), builder.columns(rows, 4)};
}

// The authors' export: labels [B, K], corners [B, K, 4] and scores [B, K], given the picture's
// size.
Match match_rt_detr_finished(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  return match_if(outputs.size() == 3 && outputs[0].rank() == 2 && outputs[1].rank() == 3 &&
                      outputs[2].rank() == 2,
                  outline.model->inputs.size() == 2 && !is_float(outputs[0].dtype));
}

std::vector<Candidate> read_rt_detr(const Outline& /*outline*/, const PictureResults& results) {
  const std::vector<float> classes = results.floats(0);
  const std::vector<float> boxes = results.floats(1);
  const std::vector<float> scores = results.floats(2);
  std::vector<Candidate> candidates;
  for (std::size_t i = 0; i < std::min({classes.size(), boxes.size() / 4, scores.size()}); ++i) {
    const float* box = &boxes[4 * i];
    candidates.push_back({{box[0], box[1], box[2], box[3]}, scores[i], class_from(classes[i])});
  }
  return candidates;
}

}  // namespace

const Head detr_head{
    .name = "detr",
    .match = match_detr,
    .decode = decode_detr,
    .conventions = {.mean = imagenet_conventions.mean, .std = imagenet_conventions.std},
    .threshold = 0.5F,
    .overlaps = false};

const Head rt_detr_head{.name = "rt-detr",
                        .match = match_rt_detr,
                        .decode = decode_rt_detr,
                        .threshold = 0.5F,
                        .overlaps = false};

const Head rt_detr_rows_head{.name = "rt-detr-rows",
                             .match = match_rt_detr_rows,
                             .decode = decode_rt_detr_rows,
                             .threshold = 0.5F,
                             .overlaps = false};

const Head rt_detr_finished_head{.name = "rt-detr-finished",
                                 .match = match_rt_detr_finished,
                                 .read = read_rt_detr,
                                 .threshold = 0.5F,
                                 .overlaps = false};

}  // namespace tercel
