// Poses as posenet names and draws them.

#include <algorithm>

#include "base/json.h"
#include "base/mapped_file.h"
#include "base/strings.h"
#include "video/jetson/views.h"
#include "vision/draw.h"

namespace tercel::video {
namespace {

/// COCO's keypoints. trt_pose adds the neck, and joins the trunk to that.
Topology body_topology(bool has_neck) {
  Topology body{.keypoints = {"nose"},
                .links = {{15, 13},
                          {13, 11},
                          {16, 14},
                          {14, 12},
                          {11, 12},
                          {5, 7},
                          {6, 8},
                          {7, 9},
                          {8, 10},
                          {1, 2},
                          {0, 1},
                          {0, 2},
                          {1, 3},
                          {2, 4},
                          {3, 5},
                          {4, 6}}};
  for (const char* part : {"eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"}) {
    for (const char* side : {"left", "right"}) body.keypoints.push_back(text("{}_{}", side, part));
  }
  if (has_neck) {
    body.keypoints.emplace_back("neck");
    for (const int joint : {0, 5, 6, 11, 12}) body.links.emplace_back(17, joint);
  } else {
    body.links.insert(body.links.end(), {{5, 11}, {6, 12}, {5, 6}});
  }
  return body;
}

Topology hand_topology() {
  Topology hand{"hand", {"palm"}};
  for (const char* finger :
       {"thumb", "index_finger", "middle_finger", "ring_finger", "baby_finger"}) {
    for (int joint = 1; joint <= 4; ++joint) {
      const int next = static_cast<int>(hand.keypoints.size());
      hand.links.emplace_back(joint == 1 ? 0 : next - 1, next);
      hand.keypoints.push_back(text("{}_{}", finger, joint));
    }
  }
  return hand;
}

}  // namespace

Topology Topology::usual(std::size_t keypoints) {
  // Halpe's 26 and COCO-WholeBody's 133 start with COCO's.
  const bool is_body = keypoints == 17 || keypoints == 18 || keypoints == 26 || keypoints == 133;
  Topology topology = is_body           ? body_topology(keypoints == 18)
                      : keypoints == 21 ? hand_topology()
                                        : Topology{"object"};
  while (topology.keypoints.size() < keypoints) {
    topology.keypoints.push_back(text("{}", topology.keypoints.size()));
  }
  return topology;
}

Topology Topology::read(const std::filesystem::path& file) {
  return in_context(file.string(), [&] {
    const Json json = parse_json(MappedFile::open(file)->chars());
    Topology topology;
    if (const Json& category = member(json, "supercategory"); category.is_string()) {
      topology.category = printable(as_string(category));
    }
    for (const Json& name : member(json, "keypoints")) {
      topology.keypoints.push_back(printable(as_string(name)));
    }
    const auto keypoint = [&](const Json& number) {
      if (as_integer(number) < 1 || as_integer(number) > std::ssize(topology.keypoints))
        fail("a link names keypoint {}; they count from 1 to {}", as_integer(number),
             topology.keypoints.size());
      return static_cast<int>(as_integer(number)) - 1;
    };
    for (const Json& link : member(json, "skeleton")) {
      if (!link.is_array() || link.size() != 2) fail("each link of \"skeleton\" is two numbers");
      topology.links.emplace_back(keypoint(link[0]), keypoint(link[1]));
    }
    if (topology.keypoints.empty()) fail("it has no \"keypoints\"; give trt_pose's JSON file");
    return topology;
  });
}

std::string Topology::skeleton() const {
  std::vector<int> numbers;
  for (const auto& [from, to] : links) numbers.insert(numbers.end(), {from + 1, to + 1});
  return join(numbers, ",");
}

bool is_found(const Keypoint& keypoint, std::string_view head) {
  // The others give every keypoint a place, however unlikely.
  return keypoint.score > (head == "trt-pose" ? 0 : 0.25F);
}

void PoseStyle::choose(std::string_view overlay) {
  const std::string words = lowercase(overlay);
  std::vector<std::string_view> parts = split(words, ",|");
  box = std::erase(parts, "box") + std::erase(parts, "boxes") > 0;
  links = std::erase(parts, "links") + std::erase(parts, "link") > 0;
  keypoints = std::erase(parts, "keypoints") + std::erase(parts, "keypoint") > 0;
  std::erase(parts, "none");
  if (!parts.empty()) fail("'{}' is not box, links, keypoints or none", parts[0]);
}

void draw_pose(Image& image, std::span<const std::optional<Point>> pose, const Topology& topology,
               const PoseStyle& style) {
  Canvas canvas(image);
  const auto side = static_cast<float>(std::max(image.width(), image.height()));
  const float line_width = 2 * std::max(side * style.link_scale, 1.5F);
  const float dot_width = 2 * std::max(side * style.keypoint_scale, 4.0F);
  const auto color = [&](int keypoint) {
    return keypoint < std::ssize(style.colors) ? style.colors[keypoint].color
                                               : color_of(keypoint, {});
  };
  const auto has = [&](int keypoint) { return keypoint < std::ssize(pose) && pose[keypoint]; };
  std::vector<Point> found;
  for (const std::optional<Point>& it : pose) {
    if (it) found.push_back(*it);
  }
  if (style.box && !found.empty()) {
    const auto [left, right] = std::ranges::minmax(found, {}, &Point::x);
    const auto [top, bottom] = std::ranges::minmax(found, {}, &Point::y);
    const Quad corners{
        {{left.x, top.y}, {right.x, top.y}, {right.x, bottom.y}, {left.x, bottom.y}}};
    for (int i = 0; i < 4; ++i) canvas.line(corners[i], corners[(i + 1) % 4], line_width, color(0));
  }
  for (const auto& [from, to] : topology.links) {
    if (style.links && has(from) && has(to))
      canvas.line(*pose[from], *pose[to], line_width, color(from));
  }
  for (int i = 0; style.keypoints && i < std::ssize(pose); ++i) {
    if (has(i)) canvas.line(*pose[i], *pose[i], dot_width, color(i));
  }
}

}  // namespace tercel::video
