#include "video/analysis/timeline.h"

#include <algorithm>

#include "analytics/shapes.h"
#include "base/error.h"

namespace tercel::video {

Timeline::Timeline(Settings settings)
    : settings_(std::move(settings)), analytics_(settings_.shapes), skipped_(settings_.interval) {
  if (has_shapes() && !settings_.finds_objects) {
    fail("lines and zones count objects, and a model of the task {} finds none; use a detector",
         name_of(settings_.task));
  }
}

bool Timeline::has_shapes() const {
  return !settings_.shapes.lines.empty() || !settings_.shapes.zones.empty();
}

bool Timeline::may_have_missed_a_crossing(const Findings& findings, const VideoFrame& frame) const {
  Tracker trial = tracker_;
  Result objects = findings.result;
  trial.update(objects, frame.number, findings.weak);
  const float sizes = fastest_pace * static_cast<float>(frame.number - last_tracked_);
  const Box picture{0, 0, static_cast<float>(objects.width), static_cast<float>(objects.height)};
  return std::ranges::any_of(trial.tracks(), [&](const Track& it) {
    const bool has_come = it.sightings == 1 && it.misses == 0;
    const bool has_gone = it.misses == 1;
    return (has_come || has_gone) &&
           is_near_a_border(analytics_.counts(), it.last, sizes * size_of(it.last.box), picture);
  });
}

void Timeline::track(Findings& findings, const VideoFrame& frame, std::vector<Event>& events) {
  tracker_.update(findings.result, frame.number, findings.weak);
  std::ranges::move(analytics_.update(tracker_, frame.seconds), std::back_inserter(events));
  last_tracked_ = frame.number;
}

/// What happened in the frames that were skipped before this one, if they are worth a look.
std::vector<Event> Timeline::catch_up(const Findings& findings, const VideoFrame& frame) {
  std::vector<Event> events;
  const std::vector<VideoFrame> skipped = skipped_.take();
  if (skipped.empty() || !may_have_missed_a_crossing(findings, frame)) return events;
  std::vector<Findings> found = settings_.look_back(skipped);
  for (std::size_t i = 0; i < skipped.size(); ++i) track(found[i], skipped[i], events);
  return events;
}

Activity Timeline::follow(Findings& findings, const VideoFrame& frame) {
  Activity activity;
  if (settings_.finds_objects && settings_.tracks) {
    if (findings.is_inferred) {
      activity.events = catch_up(findings, frame);
      track(findings, frame, activity.events);
    } else {
      findings.result = tracker_.predict(frame.number);
      if (settings_.look_back && has_shapes()) skipped_.add(frame);
    }
    activity.counts = analytics_.counts();
  } else if (!settings_.finds_objects && settings_.interval > 0) {
    findings.is_inferred ? held_ = findings.result : findings.result = held_;
  }
  findings.result.task = settings_.task;
  return activity;
}

}  // namespace tercel::video
