#include <algorithm>
#include <list>

#include "base/error.h"
#include "video/footprint.h"
#include "video/sources/feed.h"

namespace tercel {
namespace {

std::mutex open_sources_mutex;
std::list<video::Address> open_sources;

}  // namespace

std::vector<video::Address> video::open_video_sources() {
  const std::lock_guard lock(open_sources_mutex);
  return {open_sources.begin(), open_sources.end()};
}

class VideoSource::State {
 public:
  State(const std::string& address, const VideoSourceOptions& options)
      : feed({address, options}, 0, queues) {
    const std::lock_guard lock(open_sources_mutex);
    entry = open_sources.insert(open_sources.end(), feed.address());
  }

  ~State() {
    queues.stop();
    const std::lock_guard lock(open_sources_mutex);
    open_sources.erase(entry);
  }

  video::FrameQueues queues{1, 1, {}};
  video::Feed feed;
  std::list<video::Address>::iterator entry;
  std::atomic<bool> is_streaming = true;
  std::atomic<double> rate = 0;
};

VideoSource::VideoSource(const std::string& address, const VideoSourceOptions& options)
    : state_(std::make_unique<State>(address, options)) {}
VideoSource::VideoSource(VideoSource&&) noexcept = default;
VideoSource& VideoSource::operator=(VideoSource&&) noexcept = default;
VideoSource::~VideoSource() = default;

std::optional<VideoFrame> VideoSource::capture(double timeout) {
  constexpr double longest = 1e8;  // Infinity would overflow the clock.
  auto batch = state_->queues.take(video::Seconds(std::min(longest, timeout)));
  if (!batch.empty()) {
    state_->rate = batch.front().rate;
    return std::move(batch.front().frame);
  }
  if (state_->queues.is_finished()) {
    state_->is_streaming = false;
    if (const std::string failure = state_->feed.failure(); !failure.empty()) throw_error(failure);
  }
  return std::nullopt;
}

bool VideoSource::is_streaming() const { return state_->is_streaming; }
double VideoSource::rate() const { return state_->rate; }
std::int64_t VideoSource::dropped() const { return state_->queues.dropped(0); }

}  // namespace tercel
