#pragma once

#include <vector>

#include "tercel/video.h"

namespace tercel::video {

/// Copies of the frames that a stream has skipped since its last inference. A source may have only
/// a few buffers, and would stall if they were held.
class SkippedFrames {
 public:
  /// Of `interval` frames it keeps at most 16, evenly spaced.
  explicit SkippedFrames(int interval);

  void add(const VideoFrame& frame);

  /// Those so far, in order. It then starts again.
  std::vector<VideoFrame> take();

 private:
  int spacing_;
  int added_ = 0;
  std::vector<VideoFrame> frames_;
};

}  // namespace tercel::video
