#include "video/analysis/skipped_frames.h"

#include <utility>

#include "base/index.h"
#include "vision/host_pixels.h"

namespace tercel::video {
namespace {

constexpr int most_kept_frames = 16;

/// A frame on a GPU is in memory of its own already.
VideoFrame lasting(const VideoFrame& frame) {
  if (frame.image.memory == Memory::device) return frame;
  const auto copy = std::make_shared<const HostPixels>(HostPixels::copy_of(frame.image));
  return {copy->view(), frame.number, frame.seconds, copy};
}

}  // namespace

SkippedFrames::SkippedFrames(int interval)
    : spacing_(std::max(1, ceil_div(interval, most_kept_frames))) {}

void SkippedFrames::add(const VideoFrame& frame) {
  if (++added_ % spacing_ == 0) frames_.push_back(lasting(frame));
}

std::vector<VideoFrame> SkippedFrames::take() {
  added_ = 0;
  return std::exchange(frames_, {});
}

}  // namespace tercel::video
