#include "quantize/histogram.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"

namespace tercel::quantize {
namespace {

constexpr std::array method_names{"min-max", "percentile", "entropy", "least-error"};

/// Kullback-Leibler, from `counts` with all past the first `kept` moved into the last of those, to
/// the kept ones as `levels` steps can tell them apart.
double divergence(const std::vector<double>& counts, int kept, int levels) {
  const double inside = std::accumulate(counts.begin(), counts.begin() + kept, 0.0);
  const double outside = std::accumulate(counts.begin() + kept, counts.end(), 0.0);
  const auto clipped = [&](int bin) { return counts[bin] + (bin == kept - 1 ? outside : 0); };
  double sum = 0;
  for (int level = 0; level < levels; ++level) {
    const int first = level * kept / levels;
    const int last = (level + 1) * kept / levels;
    double mass = 0;
    int used = 0;
    for (int bin = first; bin < last; ++bin) {
      mass += counts[bin];
      used += clipped(bin) > 0 ? 1 : 0;
    }
    for (int bin = first; bin < last; ++bin) {
      const double p = clipped(bin) / (inside + outside);
      if (p > 0) sum += p * std::log(p * used * inside / std::max(mass, 1e-3));
    }
  }
  return inside > 0 ? sum : HUGE_VAL;
}

}  // namespace

Grid Grid::over(double low, double high, bool symmetric) {
  const double scale = symmetric ? std::max(-low, high) / 127 : (high - low) / 255;
  if (scale < 1e-20) return {};
  return {static_cast<float>(scale),
          symmetric ? 0 : static_cast<int>(std::lround(-low / scale)) - 128};
}

float Grid::nearest(float x) const {
  return scale * std::rint(std::clamp<float>(x / scale, -128 - zero_point, 127 - zero_point));
}

Method parse_method(std::string_view name) {
  const auto* found = std::ranges::find(method_names, name);
  if (found == method_names.end()) fail("'{}' is not one of {}", name, join(method_names));
  return static_cast<Method>(found - method_names.begin());
}

const char* name_of(Method method) { return method_names[static_cast<int>(method)]; }

void Histogram::add(std::span<const float> values) {
  float low = low_;
  float high = high_;
  bool is_finite = true;
  for (const float x : values) {
    low = std::min(low, x);
    high = std::max(high, x);
    is_finite &= std::isfinite(x);
  }
  if (!is_finite) fail("its values are not finite; check the samples, --mean and --std");
  low_ = low;
  high_ = high;
  widen_to(std::max(-low, high) / (half - 1.0));
  const double per_width = 1 / width_;
  for (const float x : values) counts_[static_cast<int>(x * per_width + half)] += x != 0 ? 1 : 0;
}

void Histogram::widen_to(double width) {
  for (; width_ < width; width_ *= 2) {
    std::vector<std::int64_t> wider(counts_.size());
    for (int bin = 0; bin < 2 * half; ++bin) wider[(bin + half) / 2] += counts_[bin];
    counts_ = std::move(wider);
  }
}

void Histogram::merge(Histogram other) {
  widen_to(other.width_);
  other.widen_to(width_);
  std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus());
  low_ = std::min(low_, other.low_);
  high_ = std::max(high_, other.high_);
}

double Histogram::quantile(double share) const {
  double left = share * std::accumulate(counts_.begin(), counts_.end(), 0.0);
  int bin = 0;
  while (bin < 2 * half - 1 && left >= counts_[bin]) left -= counts_[bin++];
  return centre(bin);
}

double Histogram::squared_error(const Grid& grid) const {
  const double scale = grid.scale;
  double sum = 0;
  for (int bin = 0; bin < 2 * half; ++bin) {
    if (counts_[bin] == 0) continue;
    const double x = centre(bin);
    const double past =
        x - std::clamp(x, scale * (-128 - grid.zero_point), scale * (127 - grid.zero_point));
    sum += counts_[bin] * (past * past + scale * scale / 12);
  }
  return sum;
}

Grid Histogram::with_least_error(bool symmetric) const {
  const std::array<double, 2> extremes{low_, high_};
  std::array<double, 2> best = extremes;
  double least = squared_error(Grid::over(low_, high_, symmetric));
  // One end at a time, unless they move together.
  for (const int end : {1, 0, 1}) {
    for (int step = 0; step < 100; ++step) {
      std::array<double, 2> range = best;
      for (const int i : {end, symmetric ? 1 - end : end})
        range[i] = extremes[i] * std::pow(0.96, step);
      const double error = squared_error(Grid::over(range[0], range[1], symmetric));
      if (error >= least) continue;
      least = error;
      best = range;
    }
  }
  return Grid::over(best[0], best[1], symmetric);
}

double Histogram::entropy_threshold(bool symmetric) const {
  std::vector<double> magnitudes(half);
  for (int i = 0; i < half; ++i)
    magnitudes[i] = static_cast<double>(counts_[half + i] + counts_[half - 1 - i]);
  const int levels = symmetric || low_ < 0 ? 128 : 256;
  const int all = static_cast<int>(std::max(-low_, high_) / width_) + 1;
  int best = all;
  double least = HUGE_VAL;
  for (int kept = all; kept >= 2 * levels; kept -= 16) {
    const double lost = divergence(magnitudes, kept, levels);
    if (lost >= least) continue;
    least = lost;
    best = kept;
  }
  return best * width_;
}

Grid Histogram::choose(Method method, bool symmetric) const {
  if (method == Method::least_error) return with_least_error(symmetric);
  double low = low_;
  double high = high_;
  if (method == Method::percentile) {
    constexpr double tail = 1e-5;
    low = std::clamp(quantile(tail), low, 0.0);
    high = std::clamp(quantile(1 - tail), 0.0, high);
  } else if (method == Method::entropy) {
    const double threshold = entropy_threshold(symmetric);
    low = std::max(low, -threshold);
    high = std::min(high, threshold);
  }
  return Grid::over(low, high, symmetric);
}

}  // namespace tercel::quantize
