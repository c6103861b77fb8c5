// trt_pose: a heat map for each keypoint, and for each link a field that points along it. Peaks are
// paired link by link, and those that end up connected are a person.

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/strings.h"
#include "vision/heads/boxes.h"
#include "vision/heads/dense.h"
#include "vision/matching.h"
#include "vision/planes.h"
#include "vision/results.h"

namespace tercel {
namespace {

/// Pairs of keypoints, from 1, as in trt_pose's human_pose.json.
constexpr const char* body_links =
    "16,14,14,12,17,15,15,13,12,13,6,8,7,9,8,10,9,11,2,3,1,2,1,3,2,4,3,5,4,6,5,7,18,1,18,6,18,7,18,"
    "12,18,13";

struct Peak {
  Keypoint point;  ///< In cells.
  Index keypoint;
  std::size_t joined_to;  ///< Another peak of the same person, or at the end of that chain itself.
};

/// Adds the cells that lead their window of 5 by 5, each moved to that window's centroid.
void find_peaks(const Planes& heat, Index keypoint, float threshold, std::vector<Peak>& peaks) {
  constexpr Index reach = 2;
  const std::size_t most = peaks.size() + 100;
  for (Index cell = 0; cell < heat.height * heat.width && peaks.size() < most; ++cell) {
    const Index y = cell / heat.width, x = cell % heat.width;
    const float score = heat.row(y, keypoint)[x];
    if (!(score >= threshold && score > 0)) continue;
    float highest = score, total = 0, across = 0, down = 0;
    const auto mirrored = [](Index i, Index size) {
      return std::clamp<Index>(i < size ? std::abs(i) : 2 * size - 2 - i, 0, size - 1);
    };
    for (Index i = y - reach; i <= y + reach; ++i) {
      for (Index j = x - reach; j <= x + reach; ++j) {
        const float weight = heat.row(mirrored(i, heat.height), keypoint)[mirrored(j, heat.width)];
        highest = std::max(highest, weight);
        total += weight;
        across += weight * static_cast<float>(j);
        down += weight * static_cast<float>(i);
      }
    }
    if (highest == score && total > 0)
      peaks.push_back(
          {{across / total + 0.5F, down / total + 0.5F, score}, keypoint, peaks.size()});
  }
}

/// How well a link's field, whose planes are y and then x, points from one peak to another.
float agreement(const Planes& fields, Index link, Keypoint from, Keypoint to) {
  constexpr int samples = 7;
  const float length = std::hypot(to.x - from.x, to.y - from.y) + 1e-5F;
  float sum = 0;
  for (int i = 0; i < samples; ++i) {
    const float share = static_cast<float>(i) / (samples - 1);
    const int x = convert<int>(std::lerp(from.x, to.x, share));
    const int y = convert<int>(std::lerp(from.y, to.y, share));
    if (x < 0 || x >= fields.width || y < 0 || y >= fields.height) continue;
    sum += fields.row(y, 2 * link)[x] * (to.y - from.y) +
           fields.row(y, 2 * link + 1)[x] * (to.x - from.x);
  }
  return sum / (length * samples);
}

std::size_t person_of(const std::vector<Peak>& peaks, std::size_t peak) {
  while (peaks[peak].joined_to != peak) peak = peaks[peak].joined_to;
  return peak;
}

/// `firsts` has the start of each keypoint's peaks, and their end.
void join_peaks(std::vector<Peak>& peaks, const std::vector<int>& firsts, const Planes& fields,
                const Shape& links, float threshold) {
  for (Index link = 0; link < std::ssize(links) / 2; ++link) {
    const int from = firsts[links[2 * link] - 1], to = firsts[links[2 * link + 1] - 1];
    const int rows = firsts[links[2 * link]] - from, columns = firsts[links[2 * link + 1]] - to;
    std::vector<float> gains;
    for (int i = 0; i < rows * columns; ++i) {
      const float gain =
          agreement(fields, link, peaks[from + i / columns].point, peaks[to + i % columns].point);
      gains.push_back(gain > threshold && std::isfinite(gain) ? gain : 0);
    }
    const std::vector<int> partners = best_matching(gains, rows, columns);
    for (int row = 0; row < rows; ++row) {
      if (partners[row] >= 0)
        peaks[person_of(peaks, to + partners[row])].joined_to = person_of(peaks, from + row);
    }
  }
}

/// A keypoint that was not found has a score of zero. Two are the least for a person.
void add_person(const std::vector<Keypoint>& keypoints, Result& result) {
  std::vector<Keypoint> found;
  std::ranges::copy_if(keypoints, std::back_inserter(found),
                       [](const Keypoint& it) { return it.score > 0; });
  if (found.size() < 2) return;
  const auto [left, right] = std::ranges::minmax(found, {}, &Keypoint::x);
  const auto [top, bottom] = std::ranges::minmax(found, {}, &Keypoint::y);
  float total = 0;
  for (const Keypoint& it : found) total += std::min(it.score, 1.0F);
  result.boxes.push_back({left.x, top.y, right.x, bottom.y});
  result.scores.push_back(total / static_cast<float>(found.size()));
  result.classes.push_back(0);
  result.keypoints.push_back(keypoints);
}

std::size_t heat_output(const Outline& outline) {
  return outline.outputs[0].shape[1] < outline.outputs[1].shape[1] ? 0 : 1;
}

Match match_trt_pose(const Outline& outline) {
  if (outline.outputs.size() != 2 || outline.outputs[0].rank() != 4 ||
      outline.outputs[1].rank() != 4)
    return {};
  const auto heat = DenseMap::of(outline, heat_output(outline));
  const auto fields = DenseMap::of(outline, 1 - heat_output(outline));
  if (!heat || !fields || heat->cells != fields->cells || fields->channels % 2 != 0 ||
      fields->channels <= heat->channels)
    return {};
  return {.fits = true,
          .names = outline.output_named("cmap") && outline.output_named("paf"),
          .shapes = heat->channels == 18 && fields->channels == 42};
}

Decoding decode_trt_pose(HeadBuilder& builder) {
  const DenseMap heat = DenseMap::of(builder.outline, heat_output(builder.outline)).value();
  const DenseMap fields = DenseMap::of(builder.outline, 1 - heat.output).value();
  const Shape links = builder.settings.get_quietly("skeleton", body_links, parse_numbers<Index>);
  if (std::ssize(links) != fields.channels || std::ranges::min(links) < 1 ||
      std::ranges::max(links) > heat.channels) {
    fail(
        "it has {} keypoints and {} links; give the pairs of its JSON file's \"skeleton\" with "
        "--skeleton",
        heat.channels, fields.channels / 2);
  }
  const auto read = [=, heat_at = heat.give(builder), fields_at = fields.give(builder),
                     threshold = *builder.options.threshold,
                     most = static_cast<std::size_t>(*builder.options.max_detections)](
                        const PictureResults& results, Result& result) {
    std::vector<Peak> peaks;
    std::vector<int> firsts{0};
    for (Index k = 0; k < heat.channels; ++k) {
      find_peaks(heat.planes(results, heat_at), k, threshold, peaks);
      firsts.push_back(static_cast<int>(peaks.size()));
    }
    join_peaks(peaks, firsts, fields.planes(results, fields_at), links, threshold);

    std::map<std::size_t, std::vector<Keypoint>> people;
    for (std::size_t i = 0; i < peaks.size(); ++i) {
      const auto [x, y, score] = peaks[i].point;
      const Point point = results.within_region(x * results.size.width / heat.cells.width,
                                                y * results.size.height / heat.cells.height);
      Keypoint& keypoint =
          people.try_emplace(person_of(peaks, i), heat.channels).first->second[peaks[i].keypoint];
      if (score > keypoint.score) keypoint = {point.x, point.y, score};
    }
    for (const auto& [person, keypoints] : people) add_person(keypoints, result);
    std::vector<std::size_t> order(result.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::size_t row) { return result.scores[row]; });
    result = rows_of(std::move(result), std::span(order).first(std::min(order.size(), most)));
  };
  return {read, labels_for_keypoints(heat.channels).names};
}

}  // namespace

extern const Head trt_pose_head{.name = "trt-pose",
                                .task = Task::pose,
                                .match = match_trt_pose,
                                .decode = decode_trt_pose,
                                .conventions = stretched_imagenet,
                                .size = {224, 224},
                                .threshold = 0.15F};

}  // namespace tercel
