#include "vision/tiles.h"

#include <algorithm>
#include <numeric>

#include "ops/selection_rule.h"
#include "vision/pipeline.h"
#include "vision/quads.h"
#include "vision/results.h"

namespace tercel {
namespace {

/// Evenly spread, each sharing at least a fifth of its length with the next.
std::vector<Placement> tiles_along(Placement whole, Index length) {
  if (whole.length <= length) return {whole};
  const Index steps = ceil_div(whole.length - length, length - length / 5);
  std::vector<Placement> tiles;
  for (Index i = 0; i <= steps; ++i)
    tiles.push_back({whole.start + (whole.length - length) * i / steps, length});
  return tiles;
}

/// Whether a box reaches an edge of its tile that is not the picture's, and so may be only a part.
bool is_cut_off(const Box& box, const Box& tile, const Box& whole) {
  const float near = std::max(tile.x2 - tile.x1, tile.y2 - tile.y1) / 100;
  return (tile.x1 > whole.x1 + 1 && box.x1 < tile.x1 + near) ||
         (tile.x2 < whole.x2 - 1 && box.x2 > tile.x2 - near) ||
         (tile.y1 > whole.y1 + 1 && box.y1 < tile.y1 + near) ||
         (tile.y2 < whole.y2 - 1 && box.y2 > tile.y2 - near);
}

struct Sighting {
  std::size_t row;
  std::size_t tile;
  Corners box;
  bool is_cut;
};

bool repeats(const Result& all, const Sighting& it, const Sighting& kept, float iou) {
  if (it.tile == kept.tile || all.classes[it.row] != all.classes[kept.row]) return false;
  const float shared = area_of({greater(it.box.x1, kept.box.x1), greater(it.box.y1, kept.box.y1),
                                lesser(it.box.x2, kept.box.x2), lesser(it.box.y2, kept.box.y2)});
  if (shared == 0) return false;
  if (it.is_cut && shared > area_of(it.box) / 2) return true;
  if (all.corners.empty()) return intersection_over_union(it.box, kept.box) > iou;
  return Gaussian(all.corners[it.row]).overlap(Gaussian(all.corners[kept.row])) > iou;
}

}  // namespace

std::vector<Region> tiles_of(const Region& region, InputSize size) {
  check_layout(region.image);
  const PixelRegion pixels = pixels_of(region);
  std::vector<Region> tiles{region};
  // What is too large for the overlap at one scale still spans a fifteenth of a tile at the next.
  for (Index scale = 1;
       size.width * scale < pixels.x.length || size.height * scale < pixels.y.length; scale *= 3) {
    for (const Placement y : tiles_along(pixels.y, size.height * scale)) {
      for (const Placement x : tiles_along(pixels.x, size.width * scale)) {
        tiles.push_back(
            {region.image,
             {static_cast<float>(x.start), static_cast<float>(y.start),
              static_cast<float>(x.start + x.length), static_cast<float>(y.start + y.length)}});
      }
    }
  }
  return tiles;
}

Result merge_tiles(std::span<const Region> tiles, std::vector<Result> results, float iou,
                   std::optional<int> most) {
  Result all{results[0].task, results[0].width, results[0].height};
  std::vector<Sighting> sightings;
  for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
    for (const Box& box : results[tile].boxes) {
      sightings.push_back({sightings.size(),
                           tile,
                           {box.x1, box.y1, box.x2, box.y2},
                           is_cut_off(box, tiles[tile].box, tiles[0].box)});
    }
    append_rows(all, std::move(results[tile]));
  }

  // Whole objects go first, the best of them; then parts, the largest of them.
  std::ranges::stable_sort(sightings, {}, [&](const Sighting& it) {
    return std::pair(it.is_cut, it.is_cut ? -area_of(it.box) : -all.scores[it.row]);
  });
  std::vector<Sighting> kept;
  std::vector<std::size_t> rows;
  for (const Sighting& it : sightings) {
    if (std::ranges::any_of(kept,
                            [&](const Sighting& other) { return repeats(all, it, other, iou); }))
      continue;
    kept.push_back(it);
    rows.push_back(it.row);
  }
  std::ranges::stable_sort(rows, std::greater(), [&](std::size_t row) { return all.scores[row]; });
  if (most && std::ssize(rows) > *most) rows.resize(*most);
  all = rows_of(std::move(all), rows);
  if (all.task != Task::ocr) return all;
  rows = reading_order(all.corners);
  return rows_of(std::move(all), rows);
}

}  // namespace tercel
