// What tercel.jetson shares with the look-alike commands.

#include "arrays.h"
#include "video/jetson/views.h"

namespace tercel::python {
namespace {

using Plane = nb::ndarray<const float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Pose = std::vector<std::optional<std::pair<float, float>>>;

/// A file's, and with `labels` the usual ones for the classes that it lacks.
std::vector<std::pair<Color, std::optional<int>>> class_colors(
    const std::optional<std::filesystem::path>& file,
    const std::optional<std::vector<std::string>>& labels) {
  std::vector<video::ClassColor> colors;
  if (file) colors = video::read_class_colors(*file);
  if (labels) colors = colors_for(*labels, std::move(colors));
  std::vector<std::pair<Color, std::optional<int>>> pairs;
  pairs.reserve(colors.size());
  for (const auto& [color, alpha] : colors) pairs.emplace_back(color, alpha);
  return pairs;
}

Patch<float> patch_of(const Plane& plane) {
  return {0,
          0,
          static_cast<int>(plane.shape(1)),
          static_cast<int>(plane.shape(0)),
          {plane.data(), plane.data() + plane.size()}};
}

nb::object depth_picture(const Plane& depths, const std::string& colormap) {
  return image_to_array(video::depth_picture(patch_of(depths), colormap));
}

void save_cut_out(const std::filesystem::path& path, const Pixels& pixels, const Plane& alpha,
                  bool overwrite) {
  save_drawn(Image(view_of(pixels)), {.task = Task::matte, .map = patch_of(alpha)}, path,
             overwrite);
}

nb::object draw_poses(const Pixels& pixels, const std::vector<Pose>& poses,
                      const video::Topology& topology, const std::string& overlay,
                      float keypoint_scale, float link_scale, const std::vector<Color>& colors) {
  video::PoseStyle style{.keypoint_scale = keypoint_scale, .link_scale = link_scale};
  style.choose(overlay);
  for (const Color& color : colors) style.colors.push_back({color});
  Image image(view_of(pixels));
  for (const Pose& pose : poses) {
    std::vector<std::optional<Point>> points(pose.size());
    for (std::size_t i = 0; i < pose.size(); ++i) {
      if (pose[i]) points[i] = {pose[i]->first, pose[i]->second};
    }
    draw_pose(image, points, topology, style);
  }
  return image_to_array(std::move(image));
}

}  // namespace

void bind_jetson(nb::module_& module) {
  using video::Topology;
  nb::class_<Topology>(module, "Topology")
      .def_static("usual", &Topology::usual)
      .def_static("read", &Topology::read)
      .def("skeleton", &Topology::skeleton)
      .def_ro("keypoints", &Topology::keypoints)
      .def_ro("links", &Topology::links);
  module.def("class_colors", class_colors, nb::arg().none(), nb::arg().none());
  module.def("depth_picture", depth_picture);
  module.def("save_cut_out", save_cut_out);
  module.def("draw_poses", draw_poses);
  module.def("is_keypoint_found", [](float score, const std::string& head) {
    return video::is_found({.score = score}, head);
  });
}

}  // namespace tercel::python
