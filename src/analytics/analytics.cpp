#include "tercel/analytics.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "analytics/boxes.h"
#include "analytics/motion.h"
#include "analytics/shapes.h"
#include "analytics/watched.h"

namespace tercel {
namespace {

/// How far an object must get from a border before it can cross again, as a share of its box's
/// shorter side.
constexpr float clearance_share = 0.4F;

// An object has vanished once it is out of sight for both of these, or its track is given up.
constexpr double longest_absence = 3;
constexpr int least_misses = 5;

/// Places are kept so far inside the picture. A box that is cut off ends on the very edge, where
/// people draw a line's end or a zone's side to within a pixel.
constexpr float picture_inset = 2;

using tracking::Passage;
using tracking::Side;
using tracking::Sight;
using tracking::Visit;
using tracking::Watched;

}  // namespace

class Analytics::State {
 public:
  explicit State(const AnalyticsOptions& options) : options_(options) {
    check_shapes(options);
    for (const Line& line : options.lines) counts.lines.push_back({line});
    for (const Zone& zone : options.zones) counts.zones.push_back({zone});
  }

  std::vector<Event> update(const Tracker& tracker, double seconds) {
    fit_to(tracker.last().width, tracker.last().height);
    std::map<int, Watched> before = std::exchange(watched_, {});
    for (const Track& track : tracker.tracks()) {
      const Sight sight = sight_of(track.last.box, seconds);
      const auto known = before.find(track.id);
      if (known == before.end()) {
        if (track.misses == 0) follow(track, watched_[track.id] = {sight}, sight);
      } else if (track.misses < least_misses ||
                 seconds - known->second.last.seconds <= longest_absence) {
        follow(track, watched_.insert(before.extract(known)).position->second, sight);
      }
    }
    for (auto& [id, object] : before) {
      if (object.has_appeared) vanish(id, object);
    }
    return std::exchange(events_, {});
  }

  Counts counts;

 private:
  void fit_to(int width, int height) {
    if (width <= 2 * picture_inset || height <= 2 * picture_inset) return;
    const auto whole = [](int x, int y) {
      return Box{0, 0, static_cast<float>(x), static_cast<float>(y)};
    };
    const Box all = whole(width, height);
    picture_ = {picture_inset, picture_inset, all.x2 - picture_inset, all.y2 - picture_inset};
    if (options_.width == 0) return;
    for (std::size_t i = 0; i < counts.lines.size(); ++i) counts.lines[i].line = options_.lines[i];
    for (std::size_t i = 0; i < counts.zones.size(); ++i) counts.zones[i].zone = options_.zones[i];
    move_all(counts, {whole(options_.width, options_.height), all});
  }

  Sight sight_of(const Box& box, double seconds) const {
    const auto [x, y] = foot_of(box);
    return {{std::clamp(x, picture_.x1, picture_.x2), std::clamp(y, picture_.y1, picture_.y2)},
            clearance_share * std::min(box.x2 - box.x1, box.y2 - box.y1),
            seconds};
  }

  /// Only what has been seen counts: a prediction may run on past a line where the object turned.
  void follow(const Track& track, Watched& object, const Sight& sight) {
    if (!track.is_confirmed ||
        std::exchange(object.sightings, track.sightings) == track.sightings) {
      return;
    }
    object.label = track.last.label;
    if (!std::exchange(object.has_appeared, true)) {
      events_.push_back({EventType::appear, track.id, object.label});
      object.passages.resize(counts.lines.size());
      object.visits.resize(counts.zones.size());
      step(track, object, object.last);  // It may have crossed a line since it was first seen.
    }
    step(track, object, sight);
  }

  void step(const Track& track, Watched& object, const Sight& sight) {
    for (std::size_t i = 0; i < counts.lines.size(); ++i) {
      step(track, counts.lines[i], object.passages[i], object.last, sight);
    }
    for (std::size_t i = 0; i < counts.zones.size(); ++i) {
      step(track, counts.zones[i], object.visits[i], object.last, sight);
    }
    object.last = sight;
  }

  void step(const Track& track, LineCounts& counted, Passage& passage, const Sight& from,
            const Sight& to) {
    const Line& line = counted.line;
    const float depth = signed_distance(line, to.place);
    if (signed_distance(line, from.place) * depth <= 0) {
      passage.is_through = meets(line, from.place, to.place);
    }
    if (!passage.side && depth != 0) passage.side = Side{depth > 0};
    if (!passage.side || !passage.side->move_to(depth, to.clearance)) return;
    const bool is_in = passage.side->is_inside;
    if (!passage.is_through || (line.is_one_way && !is_in) ||
        !counts_class(line.classes, track.last.class_id)) {
      return;
    }
    Crossings& crossings = counted.by_label[track.last.label];
    ++(is_in ? crossings.in : crossings.out);
    events_.push_back({EventType::cross, track.id, track.last.label, line.name, is_in});
  }

  void step(const Track& track, ZoneCounts& counted, Visit& visit, const Sight& from,
            const Sight& to) {
    if (visit.side.is_inside) {
      visit.dwell += to.seconds - from.seconds;
      counted.by_label[visit.label].dwell += to.seconds - from.seconds;
    } else if (!counts_class(counted.zone.classes, track.last.class_id)) {
      return;
    }
    if (!visit.side.move_to(signed_distance(counted.zone, to.place, picture_), to.clearance))
      return;
    if (!visit.side.is_inside) return leave(track.id, counted, visit);
    visit.label = track.last.label;
    visit.dwell = 0;
    Occupancy& occupancy = counted.by_label[visit.label];
    ++occupancy.inside;
    ++occupancy.entered;
    events_.push_back({EventType::enter, track.id, visit.label, counted.zone.name});
  }

  void leave(int id, ZoneCounts& counted, const Visit& visit) {
    --counted.by_label[visit.label].inside;
    events_.push_back({EventType::leave, id, visit.label, counted.zone.name, false, visit.dwell});
  }

  void vanish(int id, const Watched& object) {
    for (std::size_t i = 0; i < counts.zones.size(); ++i) {
      if (object.visits[i].side.is_inside) leave(id, counts.zones[i], object.visits[i]);
    }
    events_.push_back({EventType::vanish, id, object.label});
  }

  static constexpr float endless = std::numeric_limits<float>::max();

  AnalyticsOptions options_;
  Box picture_{-endless, -endless, endless, endless};  ///< For results that do not tell its size.
  std::map<int, Watched> watched_;
  std::vector<Event> events_;
};

Analytics::Analytics(const AnalyticsOptions& options) : state_(std::make_unique<State>(options)) {}
Analytics::Analytics(Analytics&&) noexcept = default;
Analytics& Analytics::operator=(Analytics&&) noexcept = default;
Analytics::~Analytics() = default;

std::vector<Event> Analytics::update(const Tracker& tracker, double seconds) {
  return state_->update(tracker, seconds);
}

const Counts& Analytics::counts() const { return state_->counts; }

Crossings LineCounts::total() const {
  Crossings sum;
  for (const auto& [label, it] : by_label) sum = {sum.in + it.in, sum.out + it.out};
  return sum;
}

Occupancy ZoneCounts::total() const {
  Occupancy sum;
  for (const auto& [label, it] : by_label) {
    sum = {sum.inside + it.inside, sum.entered + it.entered, sum.dwell + it.dwell};
  }
  return sum;
}

}  // namespace tercel
