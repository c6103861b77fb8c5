#include "picture_flags.h"

#include "engine/loaded_model.h"
#include "terminal.h"
#include "vision/heads/classifier.h"
#include "vision/heads/grids.h"
#include "vision/labels.h"

namespace tercel::cli {
namespace {

/// The flag --KEY sets the metadata "tercel.KEY", once `check` has accepted its value.
void declare_setting(CommandLine& line, Metadata& metadata, const std::string& key,
                     const char* value_name, const char* help,
                     std::function<void(std::string_view)> check) {
  line.add({"--" + key, value_name, help},
           [&metadata, key, check = std::move(check)](const std::string& value) {
             check(value);
             metadata["tercel." + key] = value;
           });
}

void check_deviation(std::string_view numbers) {
  if (std::ranges::max(parse_deviation(numbers)) >= 1) return;
  note("--mean and --std are for pixels in 0..255; multiply figures for 0..1 by 255");
}

void declare_limits(CommandLine& line, auto& options) {
  line.add_number({"--threshold", "T", "The least score"}, options.threshold, 0.0F, 1.0F);
  line.add_number({"--iou", "T", "The most that boxes of one class may overlap (0.45)"},
                  options.iou, 0.0F, 1.0F);
  line.add_number({"--max-detections", "N", "For each picture (100)"}, options.max_detections, 1,
                  100'000);
}

}  // namespace

void declare_picture_settings(CommandLine& line, Metadata& metadata) {
  line.add({"--labels", "FILE", "The classes' names, one on each line"},
           [&](const std::string& file) { metadata["tercel.labels"] = read_labels_file(file); });
  declare_setting(line, metadata, "mean", "A,B,C", "Subtracted from pixels in 0..255", parse_mean);
  declare_setting(line, metadata, "std", "A,B,C", "What they are then divided by", check_deviation);
  declare_setting(line, metadata, "channels", "ORDER", "rgb or bgr", parse_is_bgr);
  declare_setting(line, metadata, "fit", "HOW",
                  "stretch, letterbox, letterbox-top-left, center-crop, stretch-crop or "
                  "letterbox-crop",
                  parse_fit);
  line.add({"--crop", "SHARE", "Of the shorter side, for a crop to keep; implies center-crop"},
           [&](const std::string& share) {
             parse_crop(share);
             metadata["tercel.crop"] = share;
             metadata.try_emplace("tercel.fit", "center-crop");
           });
  declare_setting(line, metadata, "resample", "HOW",
                  "linear, nearest, opencv, pil-bilinear, pil-bicubic or pil-lanczos",
                  parse_resampling);
  declare_setting(line, metadata, "scores", "HOW",
                  "For a classifier's outputs: softmax, sigmoid or raw", parse_scoring);
  declare_setting(
      line, metadata, "task", "NAME",
      "classify, detect, instance-segment, pose, face, obb, ocr, segment, matte, depth or embed",
      task_named);
}

void declare_head_settings(CommandLine& line, Metadata& metadata) {
  declare_setting(line, metadata, "head", "NAME", "How to read the model's outputs", head_named);
  declare_setting(line, metadata, "anchors", "W,H,...", "A raw head's anchors, finest grid first",
                  parse_anchors);
  declare_setting(line, metadata, "skeleton", "A,B,...",
                  "trt_pose's links, as pairs of keypoints from 1", parse_numbers<Index>);
}

void declare_selection(CommandLine& line, DetectorOptions& options) {
  declare_limits(line, options);
}
void declare_selection(CommandLine& line, PredictorOptions& options) {
  declare_limits(line, options);
}

void declare_top(CommandLine& line, int& top) {
  line.add_number({"--top", "N", "A classifier's classes to give (5)"}, top, 1, 1'000'000);
}

std::vector<std::string> parse_classes(const std::string& list) {
  const std::vector<std::string_view> classes = split(list, ",");
  if (classes.empty()) fail("name a class");
  return {classes.begin(), classes.end()};
}

void PictureFlags::declare_pictures(CommandLine& line) {
  declare_picture_settings(line, options.metadata);
  line.add_number({"--batch", "N", "Pictures in one run"}, batch, 1, 1024);
  line.add({"--shape", "NAME=1x3x640x640", "The input's shape, for a model that leaves it open"},
           [this](const std::string& value) {
             const auto [input, sizes] = split_assignment(value);
             if (input.empty()) fail("name the input, as in images={}", sizes);
             shapes[input] = parse_shape(sizes);
             options.metadata["tercel.shape." + input] = sizes;
           });
}

int PictureFlags::batch_for(const Engine& engine, std::size_t pictures) const {
  for (const auto& [input, shape] : shapes) engine.input_index(input);  // Refuses a wrong name.
  if (batch > 0) return batch;
  return LoadedModel::of(engine)->is_on_gpu() && pictures >= 32 ? 8 : 1;
}

int for_each_group(std::span<const std::string> files, int batch,
                   const std::function<void(PictureGroup&)>& take) {
  std::size_t failures = 0;
  read_pictures(files, batch, [&](PictureGroup& group) {
    for (const std::string& failure : group.failures) note(failure);
    failures += group.failures.size();
    take(group);
    show_progress("Pictures", group.done, files.size());
  });
  if (failures > 0 && files.size() > 1) {
    note(text("skipped {} of {} pictures", failures, files.size()));
  }
  return failures > 0 ? 1 : 0;
}

}  // namespace tercel::cli
