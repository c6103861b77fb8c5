#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "tercel/vision.h"

namespace tercel {

struct TrueBox {
  int class_id = 0;
  Box box;
  bool is_crowd = false;  ///< It need not be found, and detections inside it are not wrong.
};

/// Mean average precision as COCO defines it: detections are matched greedily by score, precision
/// is sampled at 101 recalls, and classes without a true box do not count.
class AveragePrecision {
 public:
  /// One picture's detections, best first.
  void add(std::span<const Detection> detections, std::span<const TrueBox> truth);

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
    int true_boxes = 0;
  };

  static Outcome match(const Detection& detection, std::span<const TrueBox> truth, int level,
                       std::vector<bool>& is_taken);
  static double of_class(Class tally, int level);
  double at(int level) const;

  std::map<int, Class> classes_;
};

}  // namespace tercel
