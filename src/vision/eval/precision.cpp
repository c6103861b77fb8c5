#include "vision/eval/precision.h"

#include <algorithm>

namespace tercel {

AveragePrecision::Outcome AveragePrecision::match(std::span<const double> overlaps,
                                                  std::span<const Target> targets, int level,
                                                  std::vector<bool>& is_taken) {
  for (const bool is_required : {true, false}) {
    double best_overlap = (50 + 5 * level) / 100.0;
    std::size_t best = targets.size();
    for (std::size_t i = 0; i < targets.size(); ++i) {
      if (overlaps[i] < best_overlap || is_taken[i] || targets[i].is_required() != is_required)
        continue;
      best = i;
      best_overlap = overlaps[i];
    }
    if (best == targets.size()) continue;
    is_taken[best] = !targets[best].is_crowd();
    return is_required ? Outcome::right : Outcome::ignored;
  }
  return Outcome::wrong;
}

void AveragePrecision::add(const Result& found, std::span<const TrueObject> truth) {
  std::vector<Target> targets;
  for (const TrueObject& object : truth) {
    const Target& target = targets.emplace_back(object, geometry_, found.width, found.height);
    classes_[object.class_id].required += target.is_required() ? 1 : 0;
  }
  constexpr int most_poses = 20;  // Of each class in a picture.
  std::map<int, int> seen;
  std::vector is_taken(levels, std::vector<bool>(truth.size()));
  for (std::size_t row = 0; row < found.size(); ++row) {
    const int class_id = found.classes[row];
    if (++seen[class_id] > most_poses && geometry_ == Geometry::keypoints) continue;
    std::vector<double> overlaps;
    overlaps.reserve(targets.size());
    for (const Target& target : targets) {
      overlaps.push_back(target.class_id() == class_id ? target.overlap(found, row) : 0);
    }
    Judged& judged = classes_[class_id].detections.emplace_back(Judged{found.scores[row]});
    for (int level = 0; level < levels; ++level) {
      judged.outcomes[level] = match(overlaps, targets, level, is_taken[level]);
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
    // COCO's tools compare in floating point, where 7 of 10 is just short of 70 times 0.01.
    const std::size_t hundredths = right * 100 / tally.required;
    const bool is_short =
        static_cast<double>(right) / tally.required < static_cast<double>(hundredths) * 0.01;
    double& sampled = precisions[hundredths - (is_short ? 1 : 0)];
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
    if (tally.required == 0) continue;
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
