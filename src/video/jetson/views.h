#pragma once

// What jetson-inference's segnet, depthnet and posenet draw, for the commands and tercel.jetson.

#include <filesystem>
#include <optional>

#include "vision/canvas.h"

namespace tercel::video {

/// A line of a file of colours.
struct ClassColor {
  Color color{};
  std::optional<int> alpha;  ///< Up to 255. It beats --alpha.
};

/// Lines of red, green, blue and perhaps an alpha.
std::vector<ClassColor> read_class_colors(const std::filesystem::path& file);

/// One for each label: those that are `given`, and then Pascal VOC's. A background stays clear.
std::vector<ClassColor> colors_for(std::span<const std::string> labels,
                                   std::vector<ClassColor> given);

/// Lays each pixel's class over it, with `alpha` where its colour has none. Without that, opaquely.
void paint_classes(Image& image, const Patch<float>& classes, std::span<const ClassColor> colors,
                   std::optional<int> alpha);

/// Fails, listing the names, unless it is one such as "viridis" or "magma-inverted".
void check_colormap(std::string_view name);

/// With the depths spread so that each colour gets as many pixels.
Image depth_picture(const Patch<float>& depth, std::string_view colormap);

/// A pose's keypoints, and which of them are joined.
struct Topology {
  std::string category = "person";
  std::vector<std::string> keypoints;
  std::vector<std::pair<int, int>> links;  ///< From 0.

  /// Of a body or a hand with so many keypoints. Any other has numbers for names, and no links.
  static Topology usual(std::size_t keypoints);

  /// From trt_pose's JSON file.
  static Topology read(const std::filesystem::path& file);

  /// As the setting "tercel.skeleton" has the links.
  std::string skeleton() const;
};

/// Whether a keypoint counts as found by a head.
bool is_found(const Keypoint& keypoint, std::string_view head);

struct PoseStyle {
  bool box = false, links = true, keypoints = true;
  float keypoint_scale = 0.0052F;  ///< Of the picture's longer side: a keypoint's radius.
  float link_scale = 0.0013F;      ///< Likewise, half of a link's width.
  std::vector<ClassColor> colors;  ///< By keypoint.

  /// Sets what is drawn from a list of box, links, keypoints and none.
  void choose(std::string_view overlay);
};

/// A keypoint that is missing was not found.
void draw_pose(Image& image, std::span<const std::optional<Point>> pose, const Topology& topology,
               const PoseStyle& style);

}  // namespace tercel::video
