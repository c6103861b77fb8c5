#include "vision/eval/precision.h"

#include <algorithm>

#include "ops/selection_rule.h"

namespace tercel {
namespace {

float overlap_of(const Box& box, const TrueBox& truth) {
  const Corners a{box.x1, box.y1, box.x2, box.y2};
  const Corners b{truth.box.x1, truth.box.y1, truth.box.x2, truth.box.y2};
  if (!truth.is_crowd) return intersection_over_union(a, b);
  const float shared =
      area_of({greater(a.x1, b.x1), greater(a.y1, b.y1), lesser(a.x2, b.x2), lesser(a.y2, b.y2)});
  return shared > 0 ? shared / area_of(a) : 0;
}

}  // namespace

AveragePrecision::Outcome AveragePrecision::match(const Detection& detection,
                                                  std::span<const TrueBox> truth, int level,
                                                  std::vector<bool>& is_taken) {
  const double least = 0.5 + 0.05 * level;
  Outcome outcome = Outcome::wrong;
  std::size_t best = truth.size();
  float best_overlap = 0;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    if (truth[i].class_id != detection.class_id || is_taken[i]) continue;
    const float overlap = overlap_of(detection.box, truth[i]);
    if (overlap < least) continue;
    if (truth[i].is_crowd) {
      outcome = Outcome::ignored;
    } else if (overlap > best_overlap) {
      best = i;
      best_overlap = overlap;
    }
  }
  if (best == truth.size()) return outcome;
  is_taken[best] = true;
  return Outcome::right;
}

void AveragePrecision::add(std::span<const Detection> detections, std::span<const TrueBox> truth) {
  for (const TrueBox& box : truth) classes_[box.class_id].true_boxes += box.is_crowd ? 0 : 1;
  std::vector is_taken(levels, std::vector<bool>(truth.size()));
  for (const Detection& detection : detections) {
    Judged& judged = classes_[detection.class_id].detections.emplace_back(Judged{detection.score});
    for (int level = 0; level < levels; ++level) {
      judged.outcomes[level] = match(detection, truth, level, is_taken[level]);
    }
  }
}

double AveragePrecision::of_class(Class tally, int level) {
  std::ranges::stable_sort(tally.detections, std::greater(), &Judged::score);
  // The best precision at each sampled recall or beyond.
  std::array<double, 101> precisions{};
  std::size_t right = 0;
  std::size_t counted = 0;
  for (const Judged& judged : tally.detections) {
    if (judged.outcomes[level] == Outcome::ignored) continue;
    right += judged.outcomes[level] == Outcome::right ? 1 : 0;
    double& sampled = precisions[right * 100 / tally.true_boxes];
    sampled = std::max(sampled, static_cast<double>(right) / static_cast<double>(++counted));
  }
  double total = 0;
  double best = 0;
  for (std::size_t i = precisions.size(); i-- > 0;) total += best = std::max(best, precisions[i]);
  return total / precisions.size();
}

double AveragePrecision::at(int level) const {
  double total = 0;
  int counted = 0;
  for (const auto& [class_id, tally] : classes_) {
    if (tally.true_boxes == 0) continue;
    total += of_class(tally, level);
    ++counted;
  }
  return total / std::max(counted, 1);
}

double AveragePrecision::from_50_to_95() const {
  double total = 0;
  for (int level = 0; level < levels; ++level) total += at(level);
  return total / levels;
}

}  // namespace tercel
