// jetson-inference's `detectnet`, with its flags and its result lines.

#include "base/stopwatch.h"
#include "commands.h"
#include "jetson_flags.h"
#include "terminal.h"

namespace tercel::cli {
namespace {

/// Lines of red, green, blue and perhaps an alpha, which is not used.
void read_colors(const std::string& file, DrawOptions& style) {
  for (const std::string& line : read_lines(file)) {
    const auto numbers = parse_numbers<std::uint8_t>(line);
    if (numbers.empty()) continue;
    if (numbers.size() < 3) fail("expected R G B from 0 to 255, found '{:.40}'", line);
    style.colors.push_back({numbers[0], numbers[1], numbers[2]});
  }
}

void declare_overlay(CommandLine& line, DrawOptions& style, bool& fills, int& alpha) {
  line.add({"--overlay", "LIST", "Of box, lines, labels, conf and none (box,labels,conf)"},
           [&](const std::string& list) {
             const std::string words = lowercase(list);
             std::vector<std::string_view> parts = split(words, ",|");
             fills = std::erase(parts, "box") > 0;
             style.outlines = std::erase(parts, "lines") > 0 || fills;
             style.labels = std::erase(parts, "labels") + std::erase(parts, "label") > 0;
             style.scores = std::erase(parts, "conf") + std::erase(parts, "confidence") > 0;
             std::erase(parts, "none");
             if (!parts.empty()) fail("'{}' is not box, lines, labels, conf or none", parts[0]);
           });
  line.add_number({"--alpha", "N", "The boxes' opacity, up to 255 (120)"}, alpha, 0, 255);
  line.add({"--colors,--class-colors", "FILE", "R G B for each class, one on each line"},
           [&](const std::string& file) { in_context(file, [&] { read_colors(file, style); }); });
}

/// Largest first, and ending on the last pixel, as the original lists them.
void print_objects(std::vector<Detection> detections, const Image& image) {
  std::ranges::stable_sort(detections, std::greater(), [](const Detection& it) {
    return (it.box.x2 - it.box.x1) * (it.box.y2 - it.box.y1);
  });
  print(text("{} objects detected", detections.size()));
  for (std::size_t i = 0; i < detections.size(); ++i) {
    const auto& [class_id, score, box, label] = detections[i];
    const float right = std::min(box.x2, static_cast<float>(image.width() - 1));
    const float bottom = std::min(box.y2, static_cast<float>(image.height() - 1));
    const float left = std::min(box.x1, right);
    const float top = std::min(box.y1, bottom);
    print(text("detected obj {}  class #{} ({})  confidence={:f}", i, class_id, label, score));
    print(text("bounding box {}  ({:.2f}, {:.2f})  ({:.2f}, {:.2f})  w={:.2f}  h={:.2f}", i, left,
               top, right, bottom, right - left, bottom - top));
  }
}

}  // namespace

int detectnet_command(CommandLine& line) {
  JetsonFlags flags;
  float threshold = 0;
  DetectorOptions options;
  DrawOptions style;
  bool fills = true;
  int alpha = 120;
  flags.declare_common(line, "detr-resnet-50");
  flags.declare_output_blob(line, "--output-cvg");
  flags.declare_output_blob(line, "--output-bbox");
  flags.declare_output_blob(line, "--output-blob");
  line.add_number({"--threshold,--confidence", "T", "The least score (0.5)"}, threshold, 0.0F,
                  1.0F);
  line.add_number({"--clustering", "T", "The most that boxes of one class may overlap (0.45)"},
                  options.iou, 0.0F, 1.0F);
  declare_overlay(line, style, fills, alpha);
  declare_head_settings(line, flags.options.metadata);
  JetsonFlags::declare_missing(line, "--track", "each picture is detected on its own");
  JetsonFlags::declare_missing(line, "--mean-pixel", "use --mean and --std");
  line.parse();
  options.threshold = threshold > 0 ? threshold : 0.5F;
  style.fill = fills ? static_cast<float>(alpha) / 255 : 0;

  const std::vector<std::string> files = flags.input_files();
  const Engine engine = flags.load_network();
  options.batch = flags.batch_for(engine, files.size());
  Detector detector(engine, options);
  const std::vector<std::string> drawn = flags.output_files(files);
  flags.inform(detector.description());

  return for_each_group(files, options.batch, [&](PictureGroup& group) {
    const Stopwatch watch;
    auto results = detector.detect(group.views());
    if (flags.profile)
      note(text("{:.3f} ms for a batch of {}", watch.seconds() * 1e3, options.batch));
    for (std::size_t i = 0; i < results.size(); ++i) {
      // The original counts an SSD's background as class 0.
      for (Detection& detection : results[i]) {
        if (detector.head() != "ssd") break;
        const bool is_numbered = detection.label == text("{}", detection.class_id++);
        if (is_numbered) detection.label = text("{}", detection.class_id);
      }
      std::erase_if(results[i], [](const Detection& it) { return it.label == "void"; });
      print_objects(results[i], group.images[i]);
      if (drawn.empty()) continue;
      draw(group.images[i], results[i], style);
      group.images[i].save(drawn[group.numbers[i]]);
    }
  });
}

}  // namespace tercel::cli
