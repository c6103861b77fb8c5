#pragma once

#include <functional>

#include "video/analysis/findings.h"
#include "video/analysis/skipped_frames.h"

namespace tercel::video {

/// Joins each of one stream's frames to those before it.
class Timeline {
 public:
  /// Runs the model on frames after all.
  using LookBack = std::function<std::vector<Findings>(std::span<const VideoFrame> frames)>;

  struct Settings {
    Task task = Task::detect;
    bool finds_objects = true;
    bool tracks = true;
    int interval = 0;  ///< Frames that are skipped after each inference.
    AnalyticsOptions shapes;

    /// An object that comes or goes beside a line may cross it in skipped frames alone, and so
    /// never be seen on both sides. With this, those frames are then looked at.
    LookBack look_back;
  };

  /// Fails if there are lines or zones, but no objects for them to count.
  explicit Timeline(Settings settings);

  /// Gives objects their ids. A frame that was not inferred gets the tracker's predictions, or else
  /// the last description of a whole frame.
  Activity follow(Findings& findings, const VideoFrame& frame);

 private:
  bool has_shapes() const;
  bool may_have_missed_a_crossing(const Findings& findings, const VideoFrame& frame) const;
  void track(Findings& findings, const VideoFrame& frame, std::vector<Event>& events);
  std::vector<Event> catch_up(const Findings& findings, const VideoFrame& frame);

  Settings settings_;
  Tracker tracker_;
  Analytics analytics_;
  SkippedFrames skipped_;
  std::int64_t last_tracked_ = 0;  ///< A frame's number.
  Result held_;
};

}  // namespace tercel::video
