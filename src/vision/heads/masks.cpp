#include "vision/heads/masks.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "vision/planes.h"

namespace tercel {
namespace {

PixelRegion pixels_in(const Box& box) {
  const auto along = [](float from, float to) {
    const auto start = static_cast<Index>(std::ceil(from));
    return Placement{start, std::max<Index>(static_cast<Index>(std::ceil(to)) - start, 0)};
  };
  return {along(box.x1, box.x2), along(box.y1, box.y2)};
}

/// The sigmoid of the cells that `stretch` reads. `result` may be the plane itself.
void squash(const Planes& plane, const Stretch& stretch, float* result) {
  if (stretch.empty()) return;
  for (int y = stretch.rows.front().first; y <= stretch.rows.back().second; ++y) {
    for (int x = stretch.columns.front().first; x <= stretch.columns.back().second; ++x) {
      result[y * plane.width + x] = 1 / (1 + std::exp(-plane.row(y)[x]));
    }
  }
}

}  // namespace

AddDetails add_mixed_masks(HeadBuilder& builder, const BoxRows& weights, Value* in_graph,
                           Value* prototypes, Blended blended) {
  const Index count = prototypes->shape()[1];
  const InputSize cells{prototypes->shape()[2], prototypes->shape()[3]};
  const Index area = cells.height * cells.width;

  // The device mixes the maps of the best few boxes, which are half the size of the prototypes.
  // Only for a crowd are those fetched too, and mixed here, within each further box.
  const Index best = in_graph != nullptr ? std::min<Index>(in_graph->shape()[1], 16) : 0;
  BoxRows mixed{.stride = area};
  if (best > 0) {
    Value* leading = builder.cast(builder.slice(in_graph, 1, 0, best), prototypes->dtype());
    mixed.output = builder.give(builder.matmul(leading, builder.merge_axes(prototypes, 2, 4)));
  }
  return [=, output = builder.give(prototypes), sum = std::vector<float>(area)](
             const PictureResults& results, const Candidate& candidate, Box& box,
             Result& result) mutable {
    const Stretch stretch = Stretch::of(results.frame, results.size, cells, pixels_in(box));
    if (candidate.row >= best) {
      mix_planes({results.floats(output).data(), cells.height, cells.width, count},
                 weights.of(results, candidate), stretch, sum.data());
    }
    const float* logits = candidate.row < best ? mixed.of(results, candidate).data() : sum.data();
    const Planes plane{logits, cells.height, cells.width};
    if (blended == Blended::probabilities) squash(plane, stretch, sum.data());
    Mask mask = blended == Blended::probabilities
                    ? mask_above({sum.data(), cells.height, cells.width}, stretch, 0.5F)
                    : mask_above(plane, stretch, 0);
    if (mask.empty() || std::memchr(mask.values.data(), 1, mask.values.size()) == nullptr)
      return false;
    result.masks.push_back(std::move(mask));
    return true;
  };
}

AddDetails add_picture_masks(const BoxRows& maps, InputSize cells, float level) {
  return
      [=](const PictureResults& results, const Candidate& candidate, Box& /*box*/, Result& result) {
        const Stretch stretch =
            Stretch::of(results.frame, results.size, cells, pixels_of(results.region));
        result.masks.push_back(mask_above(
            {maps.of(results, candidate).data(), cells.height, cells.width}, stretch, level));
        return true;
      };
}

AddDetails add_box_masks(const BoxRows& maps, InputSize cells, float level) {
  return [=](const PictureResults& results, const Candidate& candidate, Box& box, Result& result) {
    // The map is like a network's input of its own, which shows the box before it was clipped.
    const Point first = results.onto_picture(candidate.box.x1, candidate.box.y1);
    const Point last = results.onto_picture(candidate.box.x2, candidate.box.y2);
    const Warp to_image{{{(last.x - first.x) / static_cast<float>(cells.width), 0, first.x},
                         {0, (last.y - first.y) / static_cast<float>(cells.height), first.y},
                         {0, 0, 1}}};
    const Stretch stretch =
        Stretch::of({{0, cells.width}, {0, cells.height}, to_image}, cells, cells, pixels_in(box));
    result.masks.push_back(mask_above(
        {maps.of(results, candidate).data(), cells.height, cells.width}, stretch, level));
    return true;
  };
}

}  // namespace tercel
