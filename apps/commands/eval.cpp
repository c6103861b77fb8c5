#include "base/json.h"
#include "commands.h"
#include "picture_flags.h"
#include "terminal.h"
#include "vision/eval/datasets.h"
#include "vision/outline.h"

namespace tercel::cli {
namespace {

/// Enough to choose a batch by, before the model's labels allow the folder to be read.
constexpr std::size_t many_pictures = 100;

void require_labelled(bool any, const std::string& folder) {
  if (!any) fail("{}: found no labelled pictures; docs/pictures.md lists the layouts", folder);
}

int eval_classifier(const PictureFlags& flags, const Engine& engine, const std::string& folder) {
  const int batch = flags.batch_for(engine, many_pictures);
  Classifier classifier(engine, {.batch = batch, .fetch_labels = true});
  const ClassifiedPictures set =
      read_classified(folder, classifier.labels(), given_synsets(Settings(engine.metadata())));
  require_labelled(!set.files.empty(), folder);
  note(classifier.description());

  Index count = 0;
  double top1 = 0;
  double top5 = 0;
  const int status = for_each_group(set.files, batch, [&](const PictureGroup& group) {
    const auto results = classifier.classify(group.views());
    for (std::size_t i = 0; i < results.size(); ++i, ++count) {
      const int truth = set.classes[group.numbers[i]];
      top1 += results[i].front().class_id == truth ? 1 : 0;
      top5 += std::ranges::count(results[i], truth, &Classification::class_id);
    }
  });
  if (count == 0) return status;
  top1 /= count;
  top5 /= count;
  print(flags.json ? to_line({{"pictures", count}, {"top1", top1}, {"top5", top5}})
                   : text("top-1 {:.4f}  top-5 {:.4f}  ({} pictures)", top1, top5, count));
  return status;
}

std::vector<TrueBox> in_pixels(std::vector<TrueBox> boxes, const Image& image) {
  const auto width = static_cast<float>(image.width());
  const auto height = static_cast<float>(image.height());
  for (auto& [class_id, box, is_crowd] : boxes) {
    box = {box.x1 * width, box.y1 * height, box.x2 * width, box.y2 * height};
  }
  return boxes;
}

int eval_detector(const PictureFlags& flags, const Engine& engine, const std::string& folder,
                  DetectorOptions options) {
  options.batch = flags.batch_for(engine, many_pictures);
  Detector detector(engine, options);
  const BoxedPictures set = read_boxed(folder, detector.labels());
  require_labelled(!std::ranges::all_of(set.boxes, &std::vector<TrueBox>::empty), folder);
  note(detector.description());

  Index count = 0;
  AveragePrecision precision;
  const int status = for_each_group(set.files, options.batch, [&](const PictureGroup& group) {
    const auto results = detector.detect(group.views());
    for (std::size_t i = 0; i < results.size(); ++i, ++count) {
      const std::vector<TrueBox>& truth = set.boxes[group.numbers[i]];
      precision.add(results[i], set.is_relative ? in_pixels(truth, group.images[i]) : truth);
    }
  });
  if (count == 0) return status;
  const double map50 = precision.at_50();
  const double map = precision.from_50_to_95();
  print(flags.json ? to_line({{"pictures", count}, {"map50", map50}, {"map", map}})
                   : text("mAP50 {:.4f}  mAP50-95 {:.4f}  ({} pictures)", map50, map, count));
  return status;
}

}  // namespace

int eval_command(CommandLine& line) {
  PictureFlags flags;
  std::string folder;
  DetectorOptions options{.threshold = 0.01F};
  flags.declare(line);
  line.add({"FOLDER", "", "Labelled pictures, or a COCO JSON file"}, folder);
  declare_selection(line, options);
  flags.declare_pictures(line);
  declare_head_settings(line, flags.options.metadata);
  line.parse();

  const Engine engine = flags.load();
  if (Outline::of(*LoadedModel::of(engine)).is_classifier()) {
    return eval_classifier(flags, engine, folder);
  }
  return eval_detector(flags, engine, folder, options);
}

}  // namespace tercel::cli
