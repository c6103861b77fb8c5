#pragma once

#include <array>

#include "base/index.h"
#include "video/analysis/findings.h"

namespace tercel::video {

/// The least score of Findings::weak.
inline constexpr float weakest_score = 0.1F;

/// A Kalman filter for a box whose centre and size change at a steady pace.
class BoxFilter {
 public:
  explicit BoxFilter(const Box& box);

  void advance();  ///< By one frame.
  void correct(const Box& seen);

  /// Stops the size from changing, as it would without bound while the box is out of sight.
  void hold_size() { axes_[2].pace = axes_[3].pace = 0; }

  Box box() const;

 private:
  /// The four do not influence each other, so each is a filter of two states.
  struct Axis {
    float value = 0;
    float pace = 0;
    float value_variance = 0;
    float covariance = 0;
    float pace_variance = 0;
  };

  /// What the noise along an axis is in proportion to: the width or the height.
  float scale(int axis) const { return greater(axes_[2 + axis % 2].value, 1); }

  std::array<Axis, 4> axes_;  ///< x, y, width and height.
};

/// Gives the objects of one stream ids that last, by ByteTrack's method (Zhang et al., 2022):
/// tracks are matched with the confident detections first, and those left over with the weak ones,
/// which is what carries them through occlusion and blur. It never changes a detection's box.
class Tracker {
 public:
  /// Sets the objects' ids or, if the frame was not inferred, predicts them. Frames' numbers rise.
  void follow(Findings& findings, Index frame);

 private:
  struct Track {
    BoxFilter filter;
    int id = 0;
    int class_id = 0;
    int sightings = 1;
    int misses = 0;                  ///< Inferences since it was last seen.
    std::optional<std::size_t> row;  ///< Of `last_`, if that has it.
  };

  /// Matches the tracks that `takes_part` with the detections that are not null, and makes those
  /// null. Gives each detection's track, or null.
  std::vector<Track*> match(bool (*takes_part)(const Track&), std::vector<const Detection*>& open,
                            float least_overlap);
  void update(Findings& findings);
  void predict(Findings& findings) const;

  std::vector<Track> tracks_;
  Result last_;  ///< Of the last inference.
  Index frame_ = 0;
  int last_id_ = 0;
};

}  // namespace tercel::video
