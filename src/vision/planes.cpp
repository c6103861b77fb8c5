#include "vision/planes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

namespace tercel {
namespace {

using Blend = Stretch::Blend;

/// Pixel p lies at cell `p * scale + shift`, but no further out than cells `least` and `most`.
std::vector<Blend> blends_along(Placement pixels, double scale, double shift, double least,
                                double most) {
  std::vector<Blend> blends(pixels.length);
  for (Index i = 0; i < pixels.length; ++i) {
    const double cell =
        std::min(std::max(least, static_cast<double>(pixels.start + i) * scale + shift), most);
    const int first = static_cast<int>(cell);
    blends[i] = {first, std::min(first + 1, static_cast<int>(most)),
                 static_cast<float>(cell - first)};
  }
  return blends;
}

/// Pixels in a row that lie between the same two cells.
struct Run {
  int start, end;
  int first, second;
};

std::vector<Run> runs_of(std::span<const Blend> blends) {
  std::vector<Run> runs;
  for (int start = 0, end = 0; start < std::ssize(blends); start = end) {
    while (end < std::ssize(blends) && blends[end].first == blends[start].first) ++end;
    runs.push_back({start, end, blends[start].first, blends[start].second});
  }
  return runs;
}

float blended(const float* row, const Blend& blend) {
  return row[blend.first] + blend.share * (row[blend.second] - row[blend.first]);
}

template <class T>
Patch<T> patch_under(const Stretch& stretch) {
  return {stretch.left, stretch.top, static_cast<int>(stretch.columns.size()),
          static_cast<int>(stretch.rows.size()),
          std::vector<T>(stretch.columns.size() * stretch.rows.size())};
}

/// Only the pixels that blend a cell above `level`.
Stretch narrowed(const Planes& plane, const Stretch& stretch, float level) {
  if (stretch.empty()) return {};
  const int first_column = stretch.columns.front().first;
  const int columns = stretch.columns.back().second + 1 - first_column;
  std::vector<int> above_by_column(plane.width);
  std::vector<int> above_by_row(plane.height);
  for (int y = stretch.rows.front().first; y <= stretch.rows.back().second; ++y) {
    const float* row = plane.row(y) + first_column;
    int* by_column = above_by_column.data() + first_column;
    int above = 0;
    for (int x = 0; x < columns; ++x) {
      by_column[x] += row[x] > level ? 1 : 0;
      above += row[x] > level ? 1 : 0;
    }
    above_by_row[y] = above;
  }
  const auto narrow = [](const std::vector<Blend>& blends, const std::vector<int>& above,
                         int& start) {
    const auto touches = [&](const Blend& it) { return above[it.first] + above[it.second] > 0; };
    const auto first = std::ranges::find_if(blends, touches);
    start += static_cast<int>(first - blends.begin());
    return std::vector(first,
                       std::find_if(blends.rbegin(), std::reverse_iterator(first), touches).base());
  };
  Stretch result{stretch.left, stretch.top};
  result.columns = narrow(stretch.columns, above_by_column, result.left);
  result.rows = narrow(stretch.rows, above_by_row, result.top);
  return result;
}

/// One row of a mask, as it moves down a band: the pixels between two rows of cells. It changes
/// only where the outline passes, and there it is computed in blocks of a vector's width.
class MaskRow {
 public:
  MaskRow(std::span<const Blend> columns, float level)
      : runs_(runs_of(columns)),
        level_(level),
        cells_above_(runs_.size()),
        shares_(columns.size() + block),
        upper_(shares_.size()),
        slope_(shares_.size()),
        pixels_(shares_.size()) {
    std::ranges::transform(columns, shares_.begin(), &Blend::share);
  }

  void start_band(const float* over, const float* under) {
    edges_.clear();
    int* before = cells_above_.data();
    for (const Run& run : runs_) {
      const std::array cells{over[run.first], over[run.second], under[run.first],
                             under[run.second]};
      int above = 0;
      for (const float cell : cells) above += cell > level_ ? 1 : 0;
      // What spills past a run is overwritten by the next.
      for (int x = run.start; x < run.end; x += block)
        blend(cells, level_, &shares_[x], &upper_[x], &slope_[x]);
      const bool is_as_before = std::exchange(*before++, above) == above;
      if (above == 0 || above == 4) {
        if (!is_as_before) std::fill(&pixels_[run.start], &pixels_[run.end], above / 4);
        continue;
      }
      for (int x = std::max(run.start, edges_.empty() ? 0 : edges_.back() + block); x < run.end;
           x += block)
        edges_.push_back(x);
    }
  }

  /// `share` of the way down the band.
  const std::uint8_t* at(float share) {
    for (const int x : edges_) compare(&upper_[x], &slope_[x], share, &pixels_[x]);
    return pixels_.data();
  }

 private:
  static constexpr int block = 16;

  // GCC vectorises these two only if it has not unrolled them first.

  static void blend(std::array<float, 4> cells, float level, const float* __restrict shares,
                    float* __restrict upper, float* __restrict slope) {
    const auto [a, b, c, d] = cells;
#pragma GCC unroll 4
    for (int x = 0; x < block; ++x) {
      upper[x] = (a - level) + shares[x] * (b - a);
      slope[x] = (c - a) + shares[x] * (d - c - b + a);
    }
  }

  static void compare(const float* __restrict upper, const float* __restrict slope, float share,
                      std::uint8_t* __restrict pixels) {
#pragma GCC unroll 1
    for (int x = 0; x < block; ++x) pixels[x] = upper[x] + share * slope[x] > 0 ? 1 : 0;
  }

  std::vector<Run> runs_;
  float level_;
  std::vector<int> cells_above_;  ///< Of the four around each run, in the last band.
  std::vector<float> shares_;
  std::vector<float> upper_;  ///< How far each pixel is above the level, at the top of the band.
  std::vector<float> slope_;
  std::vector<std::uint8_t> pixels_;
  std::vector<int> edges_;  ///< The starts of the blocks that the outline passes through.
};

/// For each cell, the number of its highest plane, as `highest_planes` has it.
std::vector<int> highest_by_cell(const Planes& planes, float least, int ignored) {
  const Index cells = planes.height * planes.width;
  std::vector<int> best(cells, -1);
  std::vector<float> highest(cells, least);
  for (int plane = 0; plane < planes.count; ++plane) {
    if (plane == ignored) continue;
    const float* values = planes.row(0, plane);
    for (Index i = 0; i < cells; ++i) {
      const int is_higher = values[i] > highest[i] ? -1 : 0;  // As a mask, so that this vectorises.
      best[i] = (plane & is_higher) | (best[i] & ~is_higher);
      highest[i] = std::max(highest[i], values[i]);
    }
  }
  return best;
}

/// The planes that may be the highest somewhere between four cells: no other is above them at all
/// four.
void find_contenders(const Planes& planes, const Run& band, const Run& run, int ignored,
                     std::vector<int>& contenders) {
  const auto range_of = [&](int plane) {
    const float* upper = planes.row(band.first, plane);
    const float* lower = planes.row(band.second, plane);
    return std::minmax({upper[run.first], upper[run.second], lower[run.first], lower[run.second]});
  };
  contenders.clear();
  float floor = -std::numeric_limits<float>::infinity();
  for (int plane = 0; plane < planes.count; ++plane) {
    const auto [low, high] = range_of(plane);
    if (plane == ignored || high < floor) continue;
    floor = std::max(floor, low);
    contenders.push_back(plane);
  }
  std::erase_if(contenders, [&](int plane) { return range_of(plane).second < floor; });
}

}  // namespace

Stretch Stretch::of(const Frame& frame, InputSize size, InputSize cells,
                    const PixelRegion& pixels) {
  const auto along = [&](int axis, Placement covered, Index length, Index count, Placement wanted) {
    const double cells_each = static_cast<double>(count) / static_cast<double>(length);
    const double scale = cells_each / frame.to_image.rows[axis][axis];
    // Cells in a letterbox's bars say nothing of the picture.
    const auto last = static_cast<double>(count - 1);
    const double least =
        std::clamp(std::floor(static_cast<double>(covered.start) * cells_each), 0.0, last);
    const double most =
        std::clamp(std::ceil(static_cast<double>(covered.start + covered.length) * cells_each) - 1,
                   least, last);
    return blends_along(wanted, scale, (0.5 - frame.to_image.rows[axis][2]) * scale - 0.5, least,
                        most);
  };
  return {static_cast<int>(pixels.x.start), static_cast<int>(pixels.y.start),
          along(0, frame.x, size.width, cells.width, pixels.x),
          along(1, frame.y, size.height, cells.height, pixels.y)};
}

Stretch Stretch::corner_to_corner(InputSize cells, const PixelRegion& pixels) {
  const auto along = [](Index count, Placement wanted) {
    const auto last = static_cast<double>(count - 1);
    const double scale = last / static_cast<double>(std::max<Index>(wanted.length - 1, 1));
    return blends_along(wanted, scale, -scale * static_cast<double>(wanted.start), 0, last);
  };
  return {static_cast<int>(pixels.x.start), static_cast<int>(pixels.y.start),
          along(cells.width, pixels.x), along(cells.height, pixels.y)};
}

Patch<float> resized(const Planes& plane, const Stretch& stretch) {
  Patch<float> patch = patch_under<float>(stretch);
  const Index width = patch.width;
  std::vector<float> upper(width);
  std::vector<float> slope(width);
  for (const Run& band : runs_of(stretch.rows)) {
    for (Index x = 0; x < width; ++x) {
      upper[x] = blended(plane.row(band.first), stretch.columns[x]);
      slope[x] = blended(plane.row(band.second), stretch.columns[x]) - upper[x];
    }
    for (Index y = band.start; y < band.end; ++y) {
      float* row = &patch.values[y * width];
      const float share = stretch.rows[y].share;
      for (Index x = 0; x < width; ++x) row[x] = upper[x] + share * slope[x];
    }
  }
  return patch;
}

Patch<float> nearest_cells(const Planes& plane, const Stretch& stretch) {
  const auto nearest = [](const Blend& blend) {
    return blend.share < 0.5F ? blend.first : blend.second;
  };
  Patch<float> patch = patch_under<float>(stretch);
  float* pixel = patch.values.data();
  for (const Blend& y : stretch.rows) {
    const float* row = plane.row(nearest(y));
    for (const Blend& x : stretch.columns) *pixel++ = row[nearest(x)];
  }
  return patch;
}

Mask mask_above(const Planes& plane, const Stretch& whole, float level) {
  const Stretch stretch = narrowed(plane, whole, level);
  if (stretch.empty()) return {};
  Mask mask{stretch.left, stretch.top, static_cast<int>(stretch.columns.size()),
            static_cast<int>(stretch.rows.size())};
  mask.values.reserve(stretch.columns.size() * stretch.rows.size());
  MaskRow row(stretch.columns, level);
  for (const Run& band : runs_of(stretch.rows)) {
    row.start_band(plane.row(band.first), plane.row(band.second));
    for (int y = band.start; y < band.end; ++y) {
      const std::uint8_t* pixels = row.at(stretch.rows[y].share);
      mask.values.insert(mask.values.end(), pixels, pixels + mask.width);
    }
  }
  return mask;
}

Patch<float> highest_planes(const Planes& planes, const Stretch& stretch, float least,
                            int ignored) {
  Patch<float> patch = patch_under<float>(stretch);
  const std::vector<int> best = highest_by_cell(planes, least, ignored);
  const std::vector<Run> runs = runs_of(stretch.columns);
  std::vector<int> contenders;
  for (const Run& band : runs_of(stretch.rows)) {
    const int* over = &best[band.first * planes.width];
    const int* under = &best[band.second * planes.width];
    for (const Run& run : runs) {
      const int corner = over[run.first];
      const bool is_agreed =
          over[run.second] == corner && under[run.first] == corner && under[run.second] == corner;
      if (!is_agreed) find_contenders(planes, band, run, ignored, contenders);
      for (Index y = band.start; y < band.end; ++y) {
        float* row = &patch.values[y * patch.width];
        std::fill(row + run.start, row + run.end, is_agreed ? corner : -1);
        for (int x = run.start; x < run.end && !is_agreed; ++x) {
          float highest = least;
          for (const int plane : contenders) {
            const float upper = blended(planes.row(band.first, plane), stretch.columns[x]);
            const float value =
                upper + stretch.rows[y].share *
                            (blended(planes.row(band.second, plane), stretch.columns[x]) - upper);
            if (value > highest) row[x] = static_cast<float>(plane);
            highest = std::max(highest, value);
          }
        }
      }
    }
  }
  return patch;
}

void mix_planes(const Planes& planes, std::span<const float> weights, const Stretch& stretch,
                float* sum) {
  if (stretch.empty()) return;
  const int left = stretch.columns.front().first;
  const int count = stretch.columns.back().second + 1 - left;
  for (int y = stretch.rows.front().first; y <= stretch.rows.back().second; ++y) {
    float* __restrict const row = sum + y * planes.width + left;
    std::fill_n(row, count, 0.0F);
    for (Index plane = 0; plane < planes.count; ++plane) {
      const float* values = planes.row(y, plane) + left;
      const float weight = weights[plane];
      for (int x = 0; x < count; ++x) row[x] += weight * values[x];
    }
  }
}

}  // namespace tercel
