#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "vision/eval/truth.h"

namespace tercel {

/// Mean average precision as COCO defines it: detections are matched greedily by score, precision
/// is sampled at 101 recalls, and classes without a true object do not count.
class AveragePrecision {
 public:
  explicit AveragePrecision(Geometry geometry) : geometry_(geometry) {}

  Geometry geometry() const { return geometry_; }

  /// For one picture.
  void add(const Result& found, std::span<const TrueObject> truth);

  double at_50() const { return at(0); }
  double from_50_to_95() const;

 private:
  static constexpr int levels = 10;  ///< Of overlap, from 0.5 in steps of 0.05.

  enum class Outcome : std::uint8_t { wrong, right, ignored };
  struct Judged {
    float score = 0;
    std::array<Outcome, levels> outcomes{};
  };
  struct Class {
    std::vector<Judged> detections;
    int required = 0;
  };

  /// `overlaps` has one detection's with each target, and is zero for those of other classes.
  static Outcome match(std::span<const double> overlaps, std::span<const Target> targets, int level,
                       std::vector<bool>& is_taken);
  static double of_class(Class tally, int level);
  double at(int level) const;

  Geometry geometry_;
  std::map<int, Class> classes_;
};

}  // namespace tercel
