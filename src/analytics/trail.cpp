#include "analytics/trail.h"

#include <algorithm>
#include <numeric>

namespace tercel::tracking {
namespace {

/// A car that is taken for a truck keeps its id, but a person who passes a chair does not take its.
constexpr float other_class_overlap = 0.7F;

/// What was seen once and then not again so soon was likely nothing.
constexpr int most_newcomer_misses = 2;

/// A track whose looks are known can be found again wherever it comes out, so it is kept longer.
constexpr Index patience_for_looks = 5;

// Cosines of embeddings. Looks speak for a match above the first, and suffice above the second.
constexpr float neutral_looks = 0.7F;
constexpr float telling_looks = 0.8F;

/// Somebody who walks into view is at first only a head, which the next box holds but far exceeds.
/// So for a track that has no pace yet, lying inside counts as much as the IoU.
float newcomer_likeness(const Box& a, const Box& b) {
  const float iou = overlap(a, b);
  if (iou == 0) return 0;
  const float first = area_of(corners_of(a)), second = area_of(corners_of(b));
  const float shared = iou * (first + second) / (1 + iou);
  return (iou + shared / std::min(first, second)) / 2;
}

Box widened(const Box& box, float margin) {
  return {box.x1 - margin, box.y1 - margin, box.x2 + margin, box.y2 + margin};
}

}  // namespace

bool Trail::is_given_up(int patience) const {
  if (sightings == 1) return misses > std::min(patience, most_newcomer_misses);
  return misses > patience * (looks.empty() ? 1 : patience_for_looks);
}

void Trail::learn_looks(std::span<const float> seen) {
  constexpr float kept = 0.9F;
  if (seen.size() != looks.size()) return looks.assign(seen.begin(), seen.end());
  for (std::size_t i = 0; i < seen.size(); ++i) looks[i] = kept * looks[i] + (1 - kept) * seen[i];
  const float length =
      std::sqrt(std::inner_product(looks.begin(), looks.end(), looks.begin(), 1e-12F));
  for (float& value : looks) value /= length;
}

float gain_by_place(const Trail& trail, const Detection& seen, float least_overlap) {
  const Box& expected = trail.expected;
  if (seen.class_id != trail.last.class_id)
    return overlap(expected, seen.box) - other_class_overlap;
  return (trail.sightings == 1 ? newcomer_likeness : overlap)(expected, seen.box) - least_overlap;
}

float gain_by_place_and_looks(const Trail& trail, const Sighting& seen, Index frame) {
  const float by_place = gain_by_place(trail, seen.detection, confident_overlap);
  if (seen.looks.empty() || seen.looks.size() != trail.looks.size()) return by_place;
  constexpr float weight = 4;
  const float cosine =
      std::inner_product(seen.looks.begin(), seen.looks.end(), trail.looks.begin(), 0.0F);
  const float by_looks = weight * (cosine - neutral_looks);
  // Looks change as an object is covered, so they never break an unbroken track by themselves.
  if (by_place > 0) return std::max(by_place + by_looks, trail.was_just_seen() ? by_place / 10 : 0);

  const float reach =
      size_of(trail.last.box) * (2 + fastest_pace * static_cast<float>(frame - trail.frame));
  const bool could_be = seen.detection.class_id == trail.last.class_id &&
                        distance(centre_of(trail.last.box), centre_of(seen.detection.box)) < reach;
  return could_be && cosine > telling_looks ? by_looks : 0;
}

float gain_by_nearness(const Trail& trail, const Detection& seen, Index frame) {
  const Index skipped = std::max<Index>(frame - trail.frame - 1, 0);
  if (seen.class_id != trail.last.class_id) return 0;
  const float margin = std::min(0.2F * static_cast<float>(skipped), 1.0F) * size_of(seen.box);
  const auto near = [&](const Box& box) {
    return overlap(widened(box, margin), widened(seen.box, margin));
  };
  return std::max(near(trail.expected), near(trail.last.box)) - confident_overlap;
}

}  // namespace tercel::tracking
