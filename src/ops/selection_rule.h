#pragma once

// How detections are picked from candidate boxes, as plain data and arithmetic that the reference
// and every kernel share. CUDA files include this, so it stays within C++17.

namespace tercel {

/// A candidate is a box with one of its classes. Those that reach `score_threshold` are visited by
/// falling score (ties by box, then class), and each is kept unless it overlaps one already kept.
struct SelectionRule {
  float score_threshold = 0;     ///< The least score kept, and the least objectness.
  float iou_threshold = 1;       ///< The most overlap tolerated. From 1 up nothing is suppressed.
  int max_boxes = 100;           ///< Kept for each image.
  int max_candidates = 0;        ///< Visited for each image, or 0 for all.
  int max_per_class = 0;         ///< Candidates of each class that may be kept, or 0 for all.
  int background = -1;           ///< A class that is never a candidate.
  int unused_class = 0;          ///< The class written in unused rows.
  float extent_bias = 0;         ///< Added to widths and heights for the overlap. Caffe adds 1.
  bool centred = false;          ///< Boxes come as centre and size, not as corners.
  bool logits = false;           ///< Scores and objectness still need their sigmoid.
  bool best_class_only = false;  ///< A box is a candidate for its best class alone.
  bool class_agnostic = false;   ///< Boxes of different classes suppress each other too.
  bool clip = false;             ///< Kept boxes are clipped to [0, 1].
  bool float_classes = false;    ///< Classes are written as f32, not as i32.
};

struct Corners {
  float x1, y1, x2, y2;
};

constexpr float lesser(float a, float b) { return b < a ? b : a; }
constexpr float greater(float a, float b) { return a < b ? b : a; }

/// A box from its four numbers in the rule's coding.
constexpr Corners corners_of(const SelectionRule& rule, float a, float b, float c, float d) {
  return rule.centred ? Corners{a - c / 2, b - d / 2, a + c / 2, b + d / 2} : Corners{a, b, c, d};
}

/// Zero for a box that is inside out.
constexpr float area_of(const Corners& box, float extent_bias = 0) {
  if (box.x2 < box.x1 || box.y2 < box.y1) return 0;
  return (box.x2 - box.x1 + extent_bias) * (box.y2 - box.y1 + extent_bias);
}

constexpr float intersection_over_union(const Corners& a, const Corners& b, float extent_bias = 0) {
  const Corners both{greater(a.x1, b.x1), greater(a.y1, b.y1), lesser(a.x2, b.x2),
                     lesser(a.y2, b.y2)};
  const float shared = area_of(both, extent_bias);
  return shared > 0 ? shared / (area_of(a, extent_bias) + area_of(b, extent_bias) - shared) : 0;
}

constexpr bool suppresses(const SelectionRule& rule, const Corners& kept, int kept_class,
                          const Corners& box, int box_class) {
  return (rule.class_agnostic || kept_class == box_class) && rule.iou_threshold < 1 &&
         intersection_over_union(kept, box, rule.extent_bias) > rule.iou_threshold;
}

/// A kept box as it is written out.
constexpr Corners finished(const SelectionRule& rule, const Corners& box) {
  if (!rule.clip) return box;
  return {lesser(greater(box.x1, 0), 1), lesser(greater(box.y1, 0), 1),
          lesser(greater(box.x2, 0), 1), lesser(greater(box.y2, 0), 1)};
}

}  // namespace tercel
