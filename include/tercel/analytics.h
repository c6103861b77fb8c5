#pragma once

// From one stream's results to tracks, counts and events. docs/analytics.md has the rules. The same
// results always give the same answers, and no clock is read. An object of these classes belongs to
// one thread at a time.

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tercel/predictor.h"

namespace tercel {

/// An object that a tracker follows, as it was last seen.
struct Track {
  int id = 0;  ///< From 1.
  Detection last;
  int sightings = 1;          ///< The inferences that it was seen in, even weakly.
  int misses = 0;             ///< Inferences since the last of those.
  bool is_confirmed = false;  ///< It has been in two results, so it is no flicker.
};

struct TrackerOptions {
  /// Objects that score less are taken out of the results, and count as `weak`.
  float threshold = 0;

  /// A track is given up after more inferences without a match than this, or than five times as
  /// many if its looks are known.
  int patience = 30;
};

/// Gives objects ids that last, by ByteTrack's method (Zhang et al., 2022) and, if the results have
/// embeddings, by their looks. It never changes a detection's box.
class Tracker {
 public:
  /// The least score at which a detection is still of use as a `weak` one.
  static constexpr float weakest_score = 0.1F;

  explicit Tracker(const TrackerOptions& options = {});
  Tracker(const Tracker& other);
  Tracker(Tracker&&) noexcept;
  Tracker& operator=(Tracker&&) noexcept;
  ~Tracker();

  /// Sets the ids of a frame's objects. Frames' numbers rise, with gaps where some were skipped.
  /// `weak` detections, those below the threshold, carry a track through blur but start none.
  void update(Result& objects, std::int64_t frame, std::span<const Detection> weak = {});

  /// Where the last update's objects are likely to be, in a frame that no model has looked at. That
  /// frame can still be given to `update`.
  Result predict(std::int64_t frame) const;

  /// All that it follows, with those that are out of sight and not yet given up, by id.
  std::vector<Track> tracks() const;

  /// The last update's objects.
  const Result& last() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Standing at `from` and facing `to`, as the picture shows them, "in" is from the left hand to the
/// right.
struct Line {
  std::string name;
  Point from, to;
  std::vector<int> classes;  ///< Those that it counts, or none for all.
  bool is_one_way = false;   ///< It counts only those that go in.
  bool is_endless = false;   ///< It goes on past its two points.
};

struct Zone {
  std::string name;
  std::vector<Point> corners;  ///< Three or more, in order round it. It need not be convex.
  std::vector<int> classes;    ///< Those that it counts, or none for all.
  bool is_inverse = false;     ///< It is all that lies outside the corners.
  int crowd = 0;               ///< So many objects make it crowded. With 0, none do.
};

struct AnalyticsOptions {
  std::vector<Line> lines;
  std::vector<Zone> zones;

  /// The size of the picture that those were drawn on, from which they are stretched to the
  /// results'. With 0, they are in the results' own pixels.
  int width = 0, height = 0;
};

enum class EventType : std::uint8_t { appear, vanish, cross, enter, leave };

const char* name_of(EventType type);

struct Event {
  EventType type = EventType::appear;
  int id = 0;
  std::string label;
  std::string name;    ///< The line's or the zone's.
  bool is_in = false;  ///< The direction of a crossing.
  double dwell = 0;    ///< Of a leaving: the seconds for which it was seen in the zone.
};

struct Crossings {
  std::int64_t in = 0, out = 0;
};

struct Occupancy {
  int inside = 0;
  std::int64_t entered = 0;
  double dwell = 0;  ///< The seconds that all who entered have spent inside so far.
};

struct LineCounts {
  Line line;
  std::map<std::string, Crossings> by_label;

  Crossings total() const;
};

struct ZoneCounts {
  Zone zone;
  std::map<std::string, Occupancy> by_label;

  Occupancy total() const;
  bool is_crowded() const { return zone.crowd > 0 && total().inside >= zone.crowd; }
};

/// The lines and zones, in the results' pixels, each with what it has counted.
struct Counts {
  std::vector<LineCounts> lines;
  std::vector<ZoneCounts> zones;
};

/// Watches a tracker's objects. An object's place is the middle of its box's lower edge.
class Analytics {
 public:
  /// Fails for a line without length, a zone without area, or two of a kind with one name.
  explicit Analytics(const AnalyticsOptions& options = {});
  Analytics(Analytics&&) noexcept;
  Analytics& operator=(Analytics&&) noexcept;
  ~Analytics();

  /// What has happened in the frame of this time. Call it after each update of the same tracker.
  std::vector<Event> update(const Tracker& tracker, double seconds);

  const Counts& counts() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Draws the lines and zones, with their names and counts.
void draw(Image& image, const Counts& counts);

// One line each, as `tercel stream --json` has them.
std::string to_json(const Event& event);
std::string to_json(const Counts& counts);

}  // namespace tercel
