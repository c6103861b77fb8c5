#include "vision/overlays.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/strings.h"
#include "vision/colormap.h"
#include "vision/draw.h"

namespace tercel {
namespace {

using Tints = std::array<Tint, 256>;

/// Areas are numbered below this, and their edges that much higher.
constexpr int edge_offset = 128;

/// Renumbers the pixels that have another area, or the patch's border, within `reach` of them.
Patch<std::uint8_t> with_edges(const Patch<std::uint8_t>& areas, int reach, bool outlines_border) {
  Patch<std::uint8_t> marked = areas;
  for (int y = 0; y < areas.height; ++y) {
    const Index first = Index{y} * areas.width;
    for (int x = 0; x < areas.width; ++x) {
      const std::uint8_t own = areas.values[first + x];
      const auto differs = [&](int dx, int dy) {
        if (x + dx < 0 || x + dx >= areas.width || y + dy < 0 || y + dy >= areas.height)
          return outlines_border;
        return areas.values[first + Index{dy} * areas.width + x + dx] != own;
      };
      if (own != 0 &&
          (differs(-reach, 0) || differs(reach, 0) || differs(0, -reach) || differs(0, reach))) {
        marked.values[first + x] += edge_offset;
      }
    }
  }
  return marked;
}

void set_area_color(Tints& tints, int area, Color color) {
  tints[area] = {color, 0.45F};
  tints[area + edge_offset] = {color, 1};
}

Patch<std::uint8_t> as_bytes(const Patch<float>& map, const auto& byte_of) {
  Patch<std::uint8_t> bytes{map.left, map.top, map.width, map.height,
                            std::vector<std::uint8_t>(map.values.size())};
  std::ranges::transform(map.values, bytes.values.begin(), byte_of);
  return bytes;
}

void draw_classes(Canvas& canvas, const Result& result, const DrawOptions& options) {
  Tints tints;
  std::vector<std::uint8_t> area_of_class;
  for (int i = 0; i < std::min<Index>(std::ssize(result.classes), edge_offset - 1); ++i) {
    const int class_id = result.classes[i];
    if (class_id < 0 || is_background(result.labels[i])) continue;
    area_of_class.resize(std::max<Index>(std::ssize(area_of_class), class_id + 1));
    area_of_class[class_id] = i + 1;
    set_area_color(tints, i + 1, color_of(class_id, options));
  }
  const Patch<std::uint8_t> areas = as_bytes(result.map, [&](float value) {
    return value >= 0 && value < static_cast<float>(area_of_class.size())
               ? area_of_class[static_cast<Index>(value)]
               : 0;
  });
  canvas.paint(with_edges(areas, canvas.line_width() * 2 / 3, false), tints);
}

void draw_depth(Canvas& canvas, const Patch<float>& depth) {
  // The colours span all but a hundredth at each end, so that a few far pixels do not flatten them.
  std::vector<float> sample;
  for (std::size_t i = 0; i < depth.values.size(); i += depth.values.size() / 10'007 + 1) {
    if (std::isfinite(depth.values[i])) sample.push_back(depth.values[i]);
  }
  if (sample.empty()) return;
  std::ranges::sort(sample);
  const float least = sample[sample.size() / 100];
  const float range = std::max(sample[sample.size() - 1 - sample.size() / 100] - least, 1e-20F);
  Tints tints;
  const Colormap inferno = Colormap::named("inferno");  // Its brightness rises evenly.
  for (int i = 0; i < 256; ++i) tints[i] = {inferno.at(static_cast<float>(i) / 255), 1};
  canvas.paint(
      as_bytes(depth,
               [&](float value) { return convert<std::uint8_t>((value - least) / range * 255); }),
      tints);
}

void draw_matte(Canvas& canvas, const Patch<float>& alpha) {
  Tints tints;
  for (int i = 0; i < 256; ++i) tints[i] = {{255, 255, 255}, 1 - static_cast<float>(i) / 255};
  canvas.paint(
      as_bytes(alpha, [](float value) { return convert<std::uint8_t>(value * 255 + 0.5F); }),
      tints);
}

struct Bone {
  int from, to;
  Color color;
};

/// COCO's 17 keypoints also start the lists of trt_pose (18), Halpe (26) and COCO-WholeBody (133).
std::vector<Bone> skeleton_of(Index keypoints) {
  constexpr Color head{80, 230, 120}, trunk{255, 214, 64}, left{64, 180, 255}, right{255, 112, 88};
  std::vector<Bone> bones;
  const auto chain = [&](Color color, std::initializer_list<int> points) {
    for (const int* point = points.begin(); point + 1 != points.end(); ++point)
      bones.push_back({point[0], point[1], color});
  };
  const auto hand = [&](int wrist) {
    for (int finger = 0; finger < 5; ++finger) {
      const int base = wrist + 1 + 4 * finger;
      chain(color_of(finger, {}), {wrist, base, base + 1, base + 2, base + 3});
    }
  };
  if (keypoints == 17 || keypoints == 18 || keypoints == 26 || keypoints == 133) {
    chain(trunk, {5, 6, 12, 11, 5});
    chain(left, {5, 7, 9});
    chain(left, {11, 13, 15});
    chain(right, {6, 8, 10});
    chain(right, {12, 14, 16});
    chain(head, {5, 3, 1, 0, 2, 4, 6});
  }
  if (keypoints == 21) hand(0);
  if (keypoints == 133) {
    hand(91);
    hand(112);
  }
  return bones;
}

}  // namespace

void draw_mask(Canvas& canvas, const Mask& mask, Color color) {
  Tints tints;
  set_area_color(tints, 1, color);
  canvas.paint(with_edges(mask, canvas.line_width() * 2 / 3, true), tints);
}

void draw_keypoints(Canvas& canvas, std::span<const Keypoint> keypoints, const Box& box,
                    Color color) {
  constexpr float least_score = 0.25F;
  const float size = std::hypot(box.x2 - box.x1, box.y2 - box.y1);
  const float thickness = std::clamp(size / (keypoints.size() < 10 ? 40 : 70), 1.5F,
                                     1.4F * static_cast<float>(canvas.line_width()));
  const auto at = [](const Keypoint& it) { return Point{it.x, it.y}; };
  const std::vector<Bone> bones = skeleton_of(std::ssize(keypoints));
  for (const Bone& bone : bones) {
    const Keypoint& from = keypoints[bone.from];
    const Keypoint& to = keypoints[bone.to];
    if (std::min(from.score, to.score) >= least_score)
      canvas.line(at(from), at(to), thickness, bone.color);
  }
  const float dot = thickness * (keypoints.size() > 30 ? 0.7F : bones.empty() ? 1.8F : 1.4F);
  for (const Keypoint& keypoint : keypoints) {
    if (keypoint.score < least_score) continue;
    canvas.line(at(keypoint), at(keypoint), dot * 1.45F, bones.empty() ? color : Color{30, 30, 30});
    canvas.line(at(keypoint), at(keypoint), dot, {255, 255, 255});
  }
}

void draw_map(Canvas& canvas, const Result& result, const DrawOptions& options) {
  if (result.task == Task::segment) draw_classes(canvas, result, options);
  if (result.task == Task::matte) draw_matte(canvas, result.map);
  if (result.task == Task::depth) draw_depth(canvas, result.map);
}

bool is_background(const std::string& label) {
  return is_listed(lowercase(label), "background __background__ unlabeled void");
}

}  // namespace tercel
