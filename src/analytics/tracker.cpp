// Tracks are matched with the confident detections first, and those left over with the weak ones,
// which is what carries them through occlusion and blur.

#include <algorithm>
#include <functional>
#include <utility>

#include "analytics/motion.h"
#include "analytics/trail.h"
#include "base/error.h"
#include "tercel/analytics.h"
#include "vision/matching.h"
#include "vision/results.h"

namespace tercel {
namespace {

using tracking::Sighting;
using tracking::Trail;

Box within(const Box& box, int width, int height) {
  const auto clamp = [](float position, int size) {
    return std::clamp(position, 0.0F, static_cast<float>(size));
  };
  return {clamp(box.x1, width), clamp(box.y1, height), clamp(box.x2, width), clamp(box.y2, height)};
}

}  // namespace

class Tracker::State {
 public:
  explicit State(const TrackerOptions& options) : options_(options) {
    if (options.patience < 0) fail("a patience of {} is negative", options.patience);
  }

  void update(Result& objects, Index frame, std::span<const Detection> weak) {
    check_columns(objects);
    if (objects.boxes.size() != objects.size()) {
      fail("a result of the task {} has no objects to track", name_of(objects.task));
    }
    const Index steps = steps_to(frame);
    frame_ = frame;
    for (Trail& trail : trails) {
      trail.filter = advanced(trail, steps);
      ++trail.misses;
      trail.row.reset();
      trail.expected = trail.filter.box();
    }
    std::vector<Sighting> unsure = take_weak(objects);
    std::vector<Sighting> confident = candidates_of(objects);
    for (const Detection& detection : weak) unsure.push_back({detection});

    const auto has_pace = [](const Trail& it) { return it.sightings > 1; };
    const auto by_place = [](float least_overlap) {
      return [=](const Trail& trail, const Sighting& it) {
        return gain_by_place(trail, it.detection, least_overlap);
      };
    };
    match(confident, has_pace, [&](const Trail& trail, const Sighting& it) {
      return gain_by_place_and_looks(trail, it, frame);
    });
    match(confident, std::not_fn(has_pace), by_place(tracking::newcomer_overlap));
    match(unsure, std::mem_fn(&Trail::was_just_seen), by_place(tracking::weak_overlap));
    match(confident, std::mem_fn(&Trail::was_just_seen),
          [&](const Trail& trail, const Sighting& it) {
            return gain_by_nearness(trail, it.detection, frame);
          });

    std::erase_if(trails, [&](const Trail& it) { return it.is_given_up(options_.patience); });
    for (const auto& [detection, looks, row, is_taken] : confident) {
      if (is_taken) continue;
      trails.push_back({{++last_id_, detection}, BoxFilter(detection.box), frame, {}, row});
      trails.back().learn_looks(looks);
    }
    objects.ids.resize(confident.size());
    for (const Trail& trail : trails) {
      if (trail.row) objects.ids[*trail.row] = trail.id;
    }
    last = objects;
  }

  Result predict(Index frame) const {
    const Index steps = steps_to(frame);
    Result moved = last;
    std::vector<std::size_t> rows;
    for (const Trail& trail : trails) {
      if (!trail.row) continue;
      const Box expected = advanced(trail, steps).box();
      const Box box = within(expected, last.width, last.height);
      if (area_of(corners_of(box)) <= 0) continue;
      move_row(moved, rows.emplace_back(*trail.row), {trail.last.box, expected});
      moved.boxes[*trail.row] = box;
    }
    return rows_of(std::move(moved), rows);
  }

  std::vector<Trail> trails;
  Result last;

 private:
  std::vector<Sighting> take_weak(Result& objects) const {
    std::vector<Sighting> weak;
    std::vector<std::size_t> kept;
    for (std::size_t row = 0; row < objects.boxes.size(); ++row) {
      if (objects.scores[row] < options_.threshold) {
        weak.push_back({{objects.classes[row], objects.scores[row], objects.boxes[row]}});
      } else {
        kept.push_back(row);
      }
    }
    if (!weak.empty()) objects = rows_of(std::move(objects), kept);
    return weak;
  }

  static std::vector<Sighting> candidates_of(const Result& objects) {
    std::vector<Sighting> all;
    for (Detection& detection : detections_of(objects)) {
      const std::size_t row = all.size();
      all.push_back({std::move(detection), {}, row});
      if (!objects.vectors.empty()) all.back().looks = objects.vectors[row];
    }
    return all;
  }

  Index steps_to(Index frame) const {
    if (frame < frame_) fail("frame {} follows frame {}; number them in order", frame, frame_);
    constexpr Index furthest_guess = 30;
    return std::min(frame - frame_, furthest_guess);
  }

  static BoxFilter advanced(const Trail& trail, Index steps) {
    BoxFilter filter = trail.filter;
    if (trail.misses > 0) filter.hold_size();
    for (Index step = 0; step < steps; ++step) filter.advance();
    return filter;
  }

  /// Pairs the open candidates with those of the open trails that take part, for the most gain in
  /// all.
  void match(std::vector<Sighting>& candidates, const auto& takes_part, const auto& gain_of) {
    std::vector<Sighting*> open;
    for (Sighting& it : candidates) {
      if (!it.is_taken) open.push_back(&it);
    }
    if (open.empty()) return;
    std::vector<Trail*> rows;
    std::vector<float> gains, own(open.size());
    for (Trail& trail : trails) {
      if (trail.misses == 0 || !takes_part(trail)) continue;
      for (std::size_t i = 0; i < open.size(); ++i) own[i] = gain_of(trail, *open[i]);
      // Most lost tracks overlap nothing, and would only slow the matching down.
      if (std::ranges::max(own) <= 0) continue;
      rows.push_back(&trail);
      gains.insert(gains.end(), own.begin(), own.end());
    }
    const std::vector<int> partners = best_matching(gains, std::ssize(rows), std::ssize(open));
    for (std::size_t row = 0; row < rows.size(); ++row) {
      if (partners[row] >= 0) extend(*rows[row], *open[partners[row]]);
    }
  }

  void extend(Trail& trail, Sighting& seen) const {
    const Box& box = seen.detection.box;
    // Where it came out of hiding says nothing of its pace.
    const bool has_jumped = !trail.was_just_seen() && overlap(trail.expected, box) == 0;
    has_jumped ? void(trail.filter = BoxFilter(box)) : trail.filter.correct(box);
    if (seen.row) {
      trail.last = seen.detection;
      trail.is_confirmed = true;
    } else {
      trail.last.box = box;
      trail.last.score = seen.detection.score;
    }
    if (!seen.looks.empty()) trail.learn_looks(seen.looks);
    trail.row = seen.row;
    trail.frame = frame_;
    trail.misses = 0;
    ++trail.sightings;
    seen.is_taken = true;
  }

  TrackerOptions options_;
  Index frame_ = 0;
  int last_id_ = 0;
};

Tracker::Tracker(const TrackerOptions& options) : state_(std::make_unique<State>(options)) {}
Tracker::Tracker(const Tracker& other) : state_(std::make_unique<State>(*other.state_)) {}
Tracker::Tracker(Tracker&&) noexcept = default;
Tracker& Tracker::operator=(Tracker&&) noexcept = default;
Tracker::~Tracker() = default;

void Tracker::update(Result& objects, std::int64_t frame, std::span<const Detection> weak) {
  state_->update(objects, frame, weak);
}

Result Tracker::predict(std::int64_t frame) const { return state_->predict(frame); }

std::vector<Track> Tracker::tracks() const {
  return {state_->trails.begin(), state_->trails.end()};
}

const Result& Tracker::last() const { return state_->last; }

}  // namespace tercel
