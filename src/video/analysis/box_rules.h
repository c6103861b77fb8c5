#pragma once

#include <map>
#include <optional>
#include <set>

#include "video/analysis/findings.h"

namespace tercel::video {

/// Bounds on a box's size, in the frame's pixels. A most of zero is none.
struct SizeRange {
  float least_width = 0, least_height = 0;
  float most_width = 0, most_height = 0;

  bool holds(const Box& box) const;
};

struct ClassRule {
  float threshold = 0.2F;     ///< The least score before clustering.
  float final_threshold = 0;  ///< What the score must exceed after it.
  float iou = 0.3F;
  int most = -1;  ///< Boxes of this class, or -1 for any number.

  float reach = 0;        ///< DBSCAN's: boxes are neighbours if 1 - IoU is within it.
  int least_members = 0;  ///< The neighbours, with itself, that make a box a core. 0 for no DBSCAN.
  float least_total = 0;  ///< Of a cluster's scores.

  SizeRange size;
  float top_band = 0;  ///< Pixels at the frame's top and bottom that no box may reach into.
  float bottom_band = 0;
};

/// Which of a detector's candidates are reported, as nvinfer decides it.
struct BoxRules {
  bool clusters = false;  ///< By DBSCAN, which comes first.
  bool suppresses = true;
  bool crops_to_bands = false;
  std::optional<int> class_count;
  std::set<int> dropped_classes;
  ClassRule usual;
  std::map<int, ClassRule> by_class;

  const ClassRule& of(int class_id) const;
  bool wants(int class_id) const;

  float least_threshold() const;

  /// The IoU with which the detector can suppress, on its device, if that is all the clustering.
  std::optional<float> common_iou() const;

  /// `candidates` are best first, as is the result. They are suppressed already if there is a
  /// `common_iou`.
  Result apply(Result candidates) const;
};

}  // namespace tercel::video
