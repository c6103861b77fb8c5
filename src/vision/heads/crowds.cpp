// The poses of everyone in a picture, in rows that are finished: RTMO and MoveNet MultiPose.

#include "vision/heads/boxes.h"

namespace tercel {
namespace {

// RTMO: corners and a score, [B, n, 5], and keypoints, [B, n, K, 3].
Match match_rtmo(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  if (outputs.size() != 2 || outputs[0].rank() != 3 || outputs[1].rank() != 4) return {};
  // mmdeploy leaves even these sizes open.
  const auto may_be = [](Index size, Index wanted) { return size == wanted || size < 0; };
  return {.fits = may_be(outputs[0].shape[2], 5) && may_be(outputs[1].shape[3], 3),
          .names = outputs[1].is_named("keypoint"),
          .shapes = outputs[0].shape[2] == 5 && outputs[1].shape[3] == 3};
}

Decoding decode_rtmo(HeadBuilder& builder) {
  const auto read = [](const PictureResults& results) {
    const std::span<const float> rows = results.floats(0);
    std::vector<Candidate> candidates;
    for (int i = 0; 5 * (i + 1) <= std::ssize(rows); ++i) {
      const float* row = &rows[5 * i];
      candidates.push_back({{row[0], row[1], row[2], row[3]}, row[4], 0, i});
    }
    return candidates;
  };
  const auto add_points = [](const PictureResults& results, const Candidate& candidate, Box& box,
                             Result& result) {
    const Shape& shape = results.output(1).shape();
    if (shape.size() != 4 || shape[3] != 3)
      fail("expected keypoints for each box, got {}", to_string(shape));
    return add_keypoints({1, 3 * shape[2]}, 3)(results, candidate, box, result);
  };
  return report_boxes(builder, {.read = read, .classes = 1, .overlap = true}, add_points,
                      {Labels{"person"}});
}

// MoveNet: [B, 6, 56] of y, x and score for 17 keypoints, then a box with y first, and its score.
// All are in 0..1 of the input.
constexpr Index movenet_columns = 3 * 17 + 5;

Match match_movenet_multi(const Outline& outline) {
  return {.fits = outline.outputs.size() == 1 &&
                  outline.outputs[0].shape == Shape{1, 6, movenet_columns},
          .graph = true,
          .shapes = true};
}

Decoding decode_movenet_multi(HeadBuilder& builder) {
  const auto width = static_cast<float>(builder.outline.width);
  const auto height = static_cast<float>(builder.outline.height);
  const auto read = [=](const PictureResults& results) {
    const std::span<const float> rows = results.floats(0);
    std::vector<Candidate> candidates;
    for (int i = 0; movenet_columns * (i + 1) <= std::ssize(rows); ++i) {
      const float* yx = &rows[movenet_columns * (i + 1) - 5];
      candidates.push_back(
          {{yx[1] * width, yx[0] * height, yx[3] * width, yx[2] * height}, yx[4], 0, i});
    }
    return candidates;
  };
  const auto add_points = [=](const PictureResults& results, const Candidate& candidate,
                              Box& /*box*/, Result& result) {
    const std::span<const float> row = BoxRows{0, movenet_columns}.of(results, candidate);
    std::vector<Keypoint>& keypoints = result.keypoints.emplace_back();
    for (Index k = 0; k < 17; ++k) {
      const Point point = results.within_region(row[3 * k + 1] * width, row[3 * k] * height);
      keypoints.push_back({point.x, point.y, row[3 * k + 2]});
    }
    return true;
  };
  return report_boxes(builder, {.read = read, .classes = 1}, add_points, {Labels{"person"}});
}

}  // namespace

extern const Head rtmo_head{
    .name = "rtmo",
    .task = Task::pose,
    .match = match_rtmo,
    .decode = decode_rtmo,
    .conventions = {.fit = "letterbox-top-left", .channels = "bgr", .std = "1"},
    .threshold = 0.7F};

extern const Head movenet_multi_head{.name = "movenet-multi",
                                     .task = Task::pose,
                                     .match = match_movenet_multi,
                                     .decode = decode_movenet_multi,
                                     .conventions = {.fit = "letterbox", .std = "1", .pad = "0"},
                                     .size = {256, 256}};

}  // namespace tercel
