#pragma once

// The geometry of turned boxes.

#include <span>
#include <vector>

#include "tercel/predictor.h"

namespace tercel {

Box bounds_of(const Quad& corners);

/// `angle` is in radians, clockwise as the picture shows it.
Quad turned_box(Point centre, float width, float height, float angle);

/// A turned box as the normal distribution with its mean and covariance.
struct Gaussian {
  Point mean;
  float xx = 0, yy = 0, xy = 0;

  explicit Gaussian(const Quad& corners);

  /// ProbIoU: one less the Hellinger distance between the two, from 0 to 1.
  float overlap(const Gaussian& other) const;
};

/// From the top down, and from the left among lines that start at about the same height.
std::vector<std::size_t> reading_order(std::span<const Quad> lines);

}  // namespace tercel
