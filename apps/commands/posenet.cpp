// jetson-inference's `posenet`, with its flags, its drawing and its result line.

#include "commands.h"
#include "jetson_flags.h"
#include "terminal.h"
#include "video/jetson/views.h"

namespace tercel::cli {

int posenet_command(CommandLine& line) {
  JetsonFlags flags;
  PredictorOptions options;
  video::PoseStyle style;
  std::optional<video::Topology> topology;
  flags.options.metadata["tercel.task"] = "pose";
  flags.declare_common(line, "");
  flags.declare_output_blob(line, "--output-cmap");
  flags.declare_output_blob(line, "--output-paf");
  line.add({"--topology", "FILE", "trt_pose's JSON, with the keypoints and their links"},
           [&](const std::string& file) {
             flags.options.metadata["tercel.skeleton"] =
                 topology.emplace(video::Topology::read(file)).skeleton();
           });
  line.add({"--colors", "FILE", "R G B for each keypoint, one on each line"},
           [&](const std::string& file) { style.colors = video::read_class_colors(file); });
  line.add_number({"--threshold", "T", "The least score (0.15 for trt_pose)"}, options.threshold,
                  0.0F, 1.0F);
  line.add({"--overlay", "LIST", "Of box, links, keypoints and none (links,keypoints)"},
           [&](const std::string& list) { style.choose(list); });
  line.add_number(
      {"--keypoint-scale", "S", "A keypoint's radius, against the longer side (0.0052)"},
      style.keypoint_scale, 0.0F, 1.0F);
  line.add_number({"--link-scale", "S", "Likewise for a link (0.0013)"}, style.link_scale, 0.0F,
                  1.0F);
  declare_head_settings(line, flags.options.metadata);
  line.parse();

  Predictor predictor = flags.create_predictor(options);
  const std::string category = topology                     ? topology->category
                               : predictor.labels().empty() ? "person"
                                                            : predictor.labels().front();
  return flags.run([&](std::span<const ImageView> views, std::span<Image> copies) {
    const std::vector<Result> results = predictor.predict(views);
    for (const Result& it : results) print(text("posenet: detected {} {}(s)", it.size(), category));
    for (std::size_t i = 0; i < copies.size(); ++i) {
      for (const std::vector<Keypoint>& keypoints : results[i].keypoints) {
        if (!topology) topology = video::Topology::usual(keypoints.size());
        std::vector<std::optional<Point>> pose(keypoints.size());
        for (std::size_t k = 0; k < pose.size(); ++k) {
          if (video::is_found(keypoints[k], predictor.head()))
            pose[k] = {keypoints[k].x, keypoints[k].y};
        }
        draw_pose(copies[i], pose, *topology, style);
      }
    }
  });
}

}  // namespace tercel::cli
