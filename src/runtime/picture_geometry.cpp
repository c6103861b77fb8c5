#include "runtime/picture_geometry.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tercel {
namespace {

/// One of Pillow's kernels, which is zero from `reach` on.
struct FilterKernel {
  double reach;
  double (*weight)(double distance);
};

double triangle(double distance) { return 1 - distance; }

double catmull_rom(double distance) {
  return distance < 1 ? (1.5 * distance - 2.5) * distance * distance + 1
                      : -0.5 * (((distance - 5) * distance + 8) * distance - 4);
}

double lanczos(double distance) {
  const auto sinc = [](double x) { return x == 0 ? 1 : std::sin(x) / x; };
  return sinc(std::numbers::pi * distance) * sinc(std::numbers::pi * distance / 3);
}

FilterKernel kernel_of(Resampling resampling) {
  if (resampling == Resampling::pil_bicubic) return {2, catmull_rom};
  if (resampling == Resampling::pil_lanczos) return {3, lanczos};
  return {1, triangle};
}

// Each of these finds the run for position `i` of `scaled`, among `size` pixels. The first two
// count in parts of a pixel in which all centres are whole numbers, so exact hits stay exact.

Tap nearest_run(Index i, Index scaled, Index size, int* weights) {
  const auto pixel = static_cast<int>((2 * i + 1) * size / (2 * scaled));
  weights[0] = whole_weight;
  weights[1] = 0;
  return {pixel, pixel};
}

Tap linear_run(Index i, Index scaled, Index size, int* weights) {
  const Index parts = 2 * scaled;
  const Index position = std::clamp<Index>((2 * i + 1) * size - scaled, 0, (size - 1) * parts);
  const Index first = position / parts;
  const Index rest = position % parts;
  weights[1] = static_cast<int>((rest * whole_weight + scaled) / parts);
  weights[0] = whole_weight - weights[1];
  return {static_cast<int>(first), static_cast<int>(first + (weights[1] > 0 ? 1 : 0))};
}

/// OpenCV finds the position as a float.
Tap coarse_run(Index i, Index scaled, Index size, int* weights) {
  const double step = 1 / (static_cast<double>(scaled) / static_cast<double>(size));
  const auto position =
      static_cast<float>(std::max((static_cast<double>(i) + 0.5) * step - 0.5, 0.0));
  const auto first = static_cast<int>(std::min(static_cast<Index>(position), size - 1));
  const float share = first + 1 < size ? position - static_cast<float>(first) : 0;
  weights[1] = static_cast<int>(std::lrint(share * (1 << coarse_weight_bits)))
               << (weight_bits - coarse_weight_bits);
  weights[0] = whole_weight - weights[1];
  return {first, first + (weights[1] > 0 ? 1 : 0)};
}

Tap kernel_run(const FilterKernel& kernel, Index i, Index scaled, Index size, int* weights) {
  const double step = static_cast<double>(size) / static_cast<double>(scaled);
  const double widening = std::max(step, 1.0);
  const double centre = (static_cast<double>(i) + 0.5) * step;
  const double reach = kernel.reach * widening;
  const Tap run{static_cast<int>(std::max(centre - reach + 0.5, 0.0)),
                static_cast<int>(std::min(centre + reach + 0.5, static_cast<double>(size))) - 1};
  const auto weight = [&](int pixel) {
    const double distance = std::abs(pixel - centre + 0.5) / widening;
    return distance < kernel.reach ? kernel.weight(distance) : 0;
  };
  double total = 0;
  for (int pixel = run.first; pixel <= run.last; ++pixel) total += weight(pixel);
  for (int pixel = run.first; pixel <= run.last; ++pixel) {
    const double share = weight(pixel) / total * whole_weight;
    *weights++ = static_cast<int>(share + std::copysign(0.5, share));
  }
  return run;
}

Tap run_of(Resampling resampling, Index i, Index scaled, Index size, int* weights) {
  if (resampling == Resampling::linear) return linear_run(i, scaled, size, weights);
  if (resampling == Resampling::nearest) return nearest_run(i, scaled, size, weights);
  if (resampling == Resampling::opencv) return coarse_run(i, scaled, size, weights);
  return kernel_run(kernel_of(resampling), i, scaled, size, weights);
}

}  // namespace

void AxisFilter::aim(Resampling resampling, Placement source, Placement target, Index size) {
  const FilterKernel kernel = kernel_of(resampling);
  const Index widest = ceil_div(source.length * static_cast<Index>(kernel.reach), target.length);
  const Index reach = std::max(widest, static_cast<Index>(kernel.reach));
  stride = static_cast<int>(
      is_blended(sampling_for(resampling)) ? 2 : std::min(2 * reach + 1, source.length));
  const Index first = std::max<Index>(target.start, 0);
  const Index end = std::min(target.start + target.length, size);
  taps.assign(size, {});
  weights.resize(size * stride);
  for (Index position = first; position < end; ++position) {
    const Tap run = run_of(resampling, position - target.start, target.length, source.length,
                           weights.data() + position * stride);
    const auto start = static_cast<int>(source.start);
    taps[position] = {start + run.first, start + run.last};
  }
}

Placement AxisFilter::covered() const {
  const auto first = std::ranges::find_if_not(taps, &Tap::is_margin);
  return {first - taps.begin(), std::ranges::find_if(first, taps.end(), &Tap::is_margin) - first};
}

Tap span_of(std::span<const Tap> taps) {
  Tap all;
  for (const Tap& tap : taps) {
    if (tap.is_margin()) continue;
    all = {all.is_margin() ? tap.first : std::min(all.first, tap.first),
           std::max(all.last, tap.last)};
  }
  return all;
}

Warp inverse_of(const Warp& warp) {
  const auto at = [&](int row, int column) -> double { return warp.rows[row % 3][column % 3]; };
  const auto cofactor = [&](int row, int column) {
    return at(row + 1, column + 1) * at(row + 2, column + 2) -
           at(row + 1, column + 2) * at(row + 2, column + 1);
  };
  const double determinant =
      at(0, 0) * cofactor(0, 0) + at(0, 1) * cofactor(0, 1) + at(0, 2) * cofactor(0, 2);
  Warp inverse;
  for (int i = 0; i < 9; ++i) {
    inverse.rows[i / 3][i % 3] = static_cast<float>(cofactor(i % 3, i / 3) / determinant);
  }
  return inverse;
}

Warp warp_onto(float width, float height, const std::array<Spot, 4>& corners) {
  const auto [a, b, c, d] = corners;
  // How far the corners are from a parallelogram decides the depths at b and at d.
  const float skew_x = (a.x - b.x) + (c.x - d.x);
  const float skew_y = (a.y - b.y) + (c.y - d.y);
  const float area = (b.x - c.x) * (d.y - c.y) - (d.x - c.x) * (b.y - c.y);
  const float across = (skew_x * (d.y - c.y) - skew_y * (d.x - c.x)) / area;
  const float down = (skew_y * (b.x - c.x) - skew_x * (b.y - c.y)) / area;
  return {{{(b.x - a.x + across * b.x) / width, (d.x - a.x + down * d.x) / height, a.x},
           {(b.y - a.y + across * b.y) / width, (d.y - a.y + down * d.y) / height, a.y},
           {across / width, down / height, 1}}};
}

}  // namespace tercel
