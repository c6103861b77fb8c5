#include "video/sources/queues.h"

#include <algorithm>

namespace tercel::video {

FrameQueues::FrameQueues(int streams, int batch, Seconds patience)
    : batch_(batch), patience_(patience), lanes_(streams), open_lanes_(streams) {}

/// Twice a stream's share of a batch, so that the others can fill one while any has stalled. Under
/// overload a live frame waits for as many periods, so it is no more than that and a little slack.
Index FrameQueues::depth() const { return std::max(4, 2 * ceil_div(batch_, open_lanes_)); }

void FrameQueues::keep_in_step() {
  const std::lock_guard lock(mutex_);
  is_in_step_ = true;
  for (Lane& lane : lanes_) lane.silent_since = Clock::now();
}

void FrameQueues::mark_live(int stream) {
  const std::lock_guard lock(mutex_);
  lanes_[stream].sets_pace = false;
}

bool FrameQueues::is_due(double seconds) const {
  constexpr Seconds longest_silence(3);
  constexpr double jitter = 0.001;  // Containers count in milliseconds.
  const Clock::time_point now = Clock::now();
  if (live_start_ && now - *live_start_ < Seconds(seconds)) return false;
  return std::ranges::none_of(lanes_, [&](const Lane& other) {
    const bool has_stalled = other.silent_since && now - *other.silent_since > longest_silence;
    return other.sets_pace && !has_stalled && other.seconds < seconds - jitter;
  });
}

bool FrameQueues::put(Arrival arrival) {
  std::unique_lock lock(mutex_);
  Lane& lane = lanes_[arrival.stream];
  if (is_in_step_ && !arrival.is_live) {
    lane.seconds = arrival.frame.seconds;
    lane.silent_since.reset();
    steps_.notify_all();
    while (!is_stopped_ && !is_due(lane.seconds)) steps_.wait_for(lock, Seconds(0.01));
    latest_seconds_ = std::max(latest_seconds_, lane.seconds);
    arrival.time = Clock::now();
  } else if (is_in_step_ && !live_start_) {
    live_start_ = arrival.time - duration_cast<Clock::duration>(Seconds(latest_seconds_));
  }
  const auto has_room = [&] { return is_stopped_ || std::ssize(lane.frames) < depth(); };
  if (arrival.is_live && !has_room()) {
    lane.frames.pop_front();
    ++lane.dropped;
    --queued_;
  }
  lane.room.wait(lock, has_room);
  if (is_stopped_) return false;
  lane.frames.push_back(std::move(arrival));
  if (is_in_step_) lane.silent_since = Clock::now();
  ++queued_;
  if (queued_ == 1 || queued_ == batch_) news_.notify_all();
  return true;
}

void FrameQueues::end_stream(int stream) {
  const std::lock_guard lock(mutex_);
  lanes_[stream].sets_pace = false;
  --open_lanes_;
  news_.notify_all();
}

/// One that has a frame.
FrameQueues::Lane& FrameQueues::next_lane() {
  if (is_in_step_) {
    return *std::ranges::min_element(lanes_, {}, [](const Lane& lane) {
      return lane.frames.empty() ? Clock::time_point::max() : lane.frames.front().time;
    });
  }
  while (lanes_[next_lane_ % lanes_.size()].frames.empty()) ++next_lane_;
  return lanes_[next_lane_++ % lanes_.size()];
}

std::vector<Arrival> FrameQueues::take(Seconds timeout) {
  std::unique_lock lock(mutex_);
  const auto has = [&](int count) {
    return [this, count] { return queued_ >= count || open_lanes_ == 0 || is_stopped_; };
  };
  if (!news_.wait_for(lock, timeout, has(1))) return {};
  Clock::time_point oldest = Clock::now();
  for (const Lane& lane : lanes_) {
    if (!lane.frames.empty()) oldest = std::min(oldest, lane.frames.front().time);
  }
  news_.wait_until(lock, oldest + patience_, has(batch_));

  std::vector<Arrival> batch;
  while (!is_stopped_ && queued_ > 0 && std::ssize(batch) < batch_) {
    Lane& lane = next_lane();
    batch.push_back(std::move(lane.frames.front()));
    lane.frames.pop_front();
    --queued_;
    lane.room.notify_one();
  }
  return batch;
}

bool FrameQueues::is_finished() const {
  const std::lock_guard lock(mutex_);
  return is_stopped_ || (open_lanes_ == 0 && queued_ == 0);
}

Index FrameQueues::dropped(int stream) const {
  const std::lock_guard lock(mutex_);
  return lanes_[stream].dropped;
}

void FrameQueues::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  for (Lane& lane : lanes_) lane.room.notify_all();
  news_.notify_all();
  stopping_.notify_all();
}

bool FrameQueues::is_stopped(Seconds time) const {
  std::unique_lock lock(mutex_);
  return stopping_.wait_for(lock, time, [this] { return is_stopped_; });
}

}  // namespace tercel::video
