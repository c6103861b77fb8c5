#include "video/analysis/tracker.h"

#include <algorithm>
#include <utility>

#include "video/analysis/motion.h"
#include "vision/matching.h"
#include "vision/results.h"

namespace tercel::video {
namespace {

// ByteTrack's constants. Noise is a deviation, as a share of the box's size.
constexpr float position_noise = 1.0F / 20;
constexpr float pace_noise = 1.0F / 160;
constexpr float confident_overlap = 0.2F;
constexpr float weak_overlap = 0.5F;
constexpr float newcomer_overlap = 0.3F;
constexpr int most_misses = 30;

/// A car that is taken for a truck keeps its id, but a person who passes a chair does not take its.
constexpr float other_class_overlap = 0.7F;

/// What was seen once and then not again so soon was likely nothing.
constexpr int most_newcomer_misses = 2;

/// Somebody who walks into view is at first only a head, which the next box holds but far exceeds.
/// So for a track that has no pace yet, lying inside counts as much as the IoU.
float newcomer_likeness(const Box& a, const Box& b) {
  const float iou = overlap(a, b);
  if (iou == 0) return 0;
  const float first = area_of(corners_of(a)), second = area_of(corners_of(b));
  const float shared = iou * (first + second) / (1 + iou);
  return (iou + shared / std::min(first, second)) / 2;
}

float squared(float value) { return value * value; }

std::array<float, 4> centre_and_size(const Box& box) {
  return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, box.x2 - box.x1, box.y2 - box.y1};
}

Box within(const Box& box, int width, int height) {
  const auto clamp = [](float position, int size) {
    return std::clamp(position, 0.0F, static_cast<float>(size));
  };
  return {clamp(box.x1, width), clamp(box.y1, height), clamp(box.x2, width), clamp(box.y2, height)};
}

std::vector<const Detection*> addresses_of(const std::vector<Detection>& detections) {
  std::vector<const Detection*> addresses;
  addresses.reserve(detections.size());
  for (const Detection& detection : detections) addresses.push_back(&detection);
  return addresses;
}

}  // namespace

BoxFilter::BoxFilter(const Box& box) {
  for (int i = 0; i < 4; ++i) axes_[i].value = centre_and_size(box)[i];
  for (int i = 0; i < 4; ++i) {
    axes_[i].value_variance = squared(2 * position_noise * scale(i));
    axes_[i].pace_variance = squared(10 * pace_noise * scale(i));
  }
}

void BoxFilter::advance() {
  for (int i = 0; i < 4; ++i) {
    Axis& axis = axes_[i];
    axis.value_variance +=
        2 * axis.covariance + axis.pace_variance + squared(position_noise * scale(i));
    axis.covariance += axis.pace_variance;
    axis.pace_variance += squared(pace_noise * scale(i));
    axis.value += axis.pace;
  }
}

void BoxFilter::correct(const Box& seen) {
  for (int i = 0; i < 4; ++i) {
    Axis& axis = axes_[i];
    const float surprise = centre_and_size(seen)[i] - axis.value;
    const float variance = axis.value_variance + squared(position_noise * scale(i));
    const float value_gain = axis.value_variance / variance;
    const float pace_gain = axis.covariance / variance;
    axis.value += value_gain * surprise;
    axis.pace += pace_gain * surprise;
    axis.pace_variance -= pace_gain * axis.covariance;
    axis.covariance *= 1 - value_gain;
    axis.value_variance *= 1 - value_gain;
  }
}

Box BoxFilter::box() const {
  const float x = axes_[0].value, y = axes_[1].value;
  return {x - scale(0) / 2, y - scale(1) / 2, x + scale(0) / 2, y + scale(1) / 2};
}

void Tracker::follow(Findings& findings, Index frame) {
  const Index steps = std::min<Index>(frame - std::exchange(frame_, frame), most_misses);
  for (Track& track : tracks_) {
    if (track.misses > 0) track.filter.hold_size();
    for (Index step = 0; step < steps; ++step) track.filter.advance();
  }
  findings.is_inferred ? update(findings) : predict(findings);
}

void Tracker::predict(Findings& findings) const {
  Result moved = last_;
  std::vector<std::size_t> rows;
  for (const Track& track : tracks_) {
    const Box box = within(track.filter.box(), last_.width, last_.height);
    if (!track.row || area_of(corners_of(box)) <= 0) continue;
    move_row(moved, rows.emplace_back(*track.row), {last_.boxes[*track.row], track.filter.box()});
    moved.boxes[*track.row] = box;
    findings.sightings.push_back(track.sightings);
  }
  findings.result = rows_of(std::move(moved), rows);
}

std::vector<Tracker::Track*> Tracker::match(bool (*takes_part)(const Track&),
                                            std::vector<const Detection*>& open,
                                            float least_overlap) {
  std::vector<Track*> rows;
  std::vector<float> gains;
  for (Track& track : tracks_) {
    if (track.misses == 0 || !takes_part(track)) continue;
    const Box expected = track.filter.box();
    const auto likeness = track.sightings == 1 ? newcomer_likeness : overlap;
    for (const Detection* seen : open) {
      gains.push_back(seen == nullptr ? 0
                      : seen->class_id == track.class_id
                          ? likeness(expected, seen->box) - least_overlap
                          : overlap(expected, seen->box) - other_class_overlap);
    }
    // Most lost tracks overlap nothing, and would only slow the matching down.
    const auto own = gains.end() - std::ssize(open);
    if (std::any_of(own, gains.end(), [](float gain) { return gain > 0; })) {
      rows.push_back(&track);
    } else {
      gains.erase(own, gains.end());
    }
  }
  const std::vector<int> partners = best_matching(gains, std::ssize(rows), std::ssize(open));
  std::vector<Track*> tracks(open.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (partners[row] < 0) continue;
    Track& track = *(tracks[partners[row]] = rows[row]);
    track.filter.correct(std::exchange(open[partners[row]], nullptr)->box);
    track.misses = 0;
    ++track.sightings;
  }
  return tracks;
}

void Tracker::update(Findings& findings) {
  // Each counts as missed until it is matched.
  for (Track& track : tracks_) ++track.misses, track.row.reset();
  const std::vector<Detection> objects = detections_of(findings.result);
  auto confident = addresses_of(objects);
  auto weak = addresses_of(findings.weak);
  const auto known =
      match([](const Track& it) { return it.sightings > 1; }, confident, confident_overlap);
  const auto fresh =
      match([](const Track& it) { return it.sightings == 1; }, confident, newcomer_overlap);
  match([](const Track& it) { return it.misses == 1; }, weak, weak_overlap);

  std::vector<Track> born;
  for (std::size_t row = 0; row < objects.size(); ++row) {
    Track* track = known[row] != nullptr ? known[row] : fresh[row];
    if (track == nullptr)
      track = &born.emplace_back(Track{BoxFilter(objects[row].box), ++last_id_});
    track->class_id = objects[row].class_id;
    track->row = row;
    findings.result.ids.push_back(track->id);
    findings.sightings.push_back(track->sightings);
  }
  last_ = findings.result;
  std::erase_if(tracks_, [](const Track& it) {
    return it.misses > (it.sightings > 1 ? most_misses : most_newcomer_misses);
  });
  tracks_.insert(tracks_.end(), born.begin(), born.end());
}

}  // namespace tercel::video
