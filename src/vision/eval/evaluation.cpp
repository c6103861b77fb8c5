#include "vision/eval/evaluation.h"

#include <algorithm>

#include "base/decode_file.h"
#include "base/strings.h"
#include "vision/codecs/codecs.h"
#include "vision/eval/datasets.h"
#include "vision/eval/precision.h"

namespace tercel {
namespace {

void require_labelled(bool any, const std::filesystem::path& path) {
  if (!any)
    fail("{}: found no labelled pictures; docs/pictures.md lists the layouts", path.string());
}

double ratio_of(Index part, Index whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<Index>(whole, 1));
}

class ClassEvaluation final : public Evaluation {
 public:
  ClassEvaluation(const std::filesystem::path& folder, const Labels& labels, const Labels& synsets)
      : set_(read_classified(folder, labels, synsets)), classes_(std::ssize(labels)) {
    require_labelled(!set_.files.empty(), folder);
  }

  const std::vector<std::string>& files() const override { return set_.files; }

  void add(const Result& result, std::size_t file) override {
    // Only the first of a model's outputs is judged.
    const Index rows = result.attributes.empty()
                           ? std::ssize(result.classes)
                           : std::ranges::count(result.attributes, result.attributes.front());
    const Index rank =
        std::ranges::find(result.classes, set_.classes[file]) - result.classes.begin();
    ++tally_.pictures;
    tally_.first += rank == 0 ? 1 : 0;
    tally_.among_five += rank < std::min<Index>(rows, 5) ? 1 : 0;
  }

  void clear() override { tally_ = {}; }

  std::vector<Figure> figures() const override {
    return {{"top1", "top-1", ratio_of(tally_.first, tally_.pictures)},
            {"top5", "top-5", ratio_of(tally_.among_five, tally_.pictures)}};
  }

  double chance() const override { return ratio_of(1, classes_); }

 private:
  struct Tally {
    Index pictures = 0, first = 0, among_five = 0;
  };

  ClassifiedPictures set_;
  Index classes_;
  Tally tally_;
};

AnnotatedPictures read_annotated(const std::filesystem::path& path, const Labels& labels,
                                 Task task) {
  if (extension_of(path) == ".json") return read_coco(path, labels);
  const std::vector<std::filesystem::path> lists = coco_files_in(path);
  if (lists.empty() || is_directory(path / "labels")) {
    return read_yolo(path, labels, task == Task::pose || task == Task::face);
  }
  if (lists.size() > 1) fail("{}: it has several JSON files; name one instead", path.string());
  return read_coco(lists.front(), labels);
}

/// Boxes are always judged, and masks or keypoints where both the model and the data set have them.
class ObjectEvaluation final : public Evaluation {
 public:
  ObjectEvaluation(const std::filesystem::path& path, const Labels& labels, Task task)
      : set_(read_annotated(path, labels, task)) {
    const auto any_object = [&](const auto& has) {
      return std::ranges::any_of(set_.objects,
                                 [&](auto& all) { return std::ranges::any_of(all, has); });
    };
    require_labelled(any_object([](const TrueObject& /*any*/) { return true; }), path);
    const bool is_turned = task == Task::obb || task == Task::ocr;
    measures_.emplace_back(is_turned && any_object(&TrueObject::has_corners) ? Geometry::corners
                                                                             : Geometry::boxes);
    if (task == Task::instance_segment && any_object(&TrueObject::has_shape)) {
      measures_.emplace_back(Geometry::masks);
    }
    if (task == Task::pose &&
        any_object([](const TrueObject& it) { return !it.keypoints.empty(); })) {
      measures_.emplace_back(Geometry::keypoints);
    }
  }

  const std::vector<std::string>& files() const override { return set_.files; }

  void add(const Result& result, std::size_t file) override {
    std::vector<TrueObject> truth = set_.objects[file];
    if (set_.is_relative) {
      for (TrueObject& object : truth) object.scale(result.width, result.height);
    }
    for (AveragePrecision& measure : measures_) {
      in_context(set_.files[file], [&] { measure.add(result, truth); });
    }
  }

  void clear() override {
    for (AveragePrecision& measure : measures_) measure = AveragePrecision(measure.geometry());
  }

  std::vector<Figure> figures() const override {
    constexpr std::array keys{"", "", "mask_", "keypoint_"};
    constexpr std::array titles{"", "oriented ", "mask ", "keypoint "};
    std::vector<Figure> all;
    for (const AveragePrecision& measure : measures_) {
      const std::string key = keys.at(static_cast<std::size_t>(measure.geometry()));
      const std::string title = titles.at(static_cast<std::size_t>(measure.geometry()));
      all.push_back({key + "map50", title + "mAP50", measure.at_50()});
      all.push_back({key + "map", title + "mAP50-95", measure.from_50_to_95()});
    }
    return all;
  }

 private:
  AnnotatedPictures set_;
  std::vector<AveragePrecision> measures_;
};

/// Counts pixels over the whole set, and not picture by picture.
class MapEvaluation final : public Evaluation {
 public:
  /// With `skips_zero`, the maps count classes from 1, as ADE20K's do.
  MapEvaluation(const std::filesystem::path& folder, const Labels& labels, bool skips_zero)
      : set_(read_segmented(folder)),
        classes_(std::ssize(labels)),
        first_class_(skips_zero ? 1 : 0) {
    require_labelled(!set_.files.empty(), folder);
  }

  const std::vector<std::string>& files() const override { return set_.files; }

  void add(const Result& result, std::size_t file) override {
    in_context(set_.maps[file], [&] {
      const auto decode = [&](const MappedFile& contents) {
        const std::span<const std::byte> bytes = contents.bytes();
        return codecs::decode_png_numbers(
            {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()}, result.width,
            result.height);
      };
      count(result, decode_file(set_.maps[file], decode));
    });
  }

  void clear() override { tallies_ = {}; }

  std::vector<Figure> figures() const override {
    double overlaps = 0;
    Index classes = 0, right = 0, labelled = 0;
    for (const Tally& tally : tallies_) {
      const Index either = tally.labelled + tally.found - tally.right;
      overlaps += ratio_of(tally.right, either);
      classes += either > 0 ? 1 : 0;
      right += tally.right;
      labelled += tally.labelled;
    }
    return {{"miou", "mIoU", overlaps * ratio_of(1, classes)},
            {"pixel_accuracy", "pixel accuracy", ratio_of(right, labelled)}};
  }

  double chance() const override { return ratio_of(1, std::max<Index>(classes_, 2)); }

 private:
  static constexpr int unlabelled = 255;

  struct Tally {
    Index labelled = 0, found = 0, right = 0;
  };

  void count(const Result& result, std::span<const std::uint8_t> truth) {
    for (int y = 0; y < result.height; ++y) {
      for (int x = 0; x < result.width; ++x) {
        const int stated = truth[static_cast<std::size_t>(y) * result.width + x];
        const int wanted = stated - first_class_;
        if (stated == unlabelled || wanted < 0) continue;
        if (classes_ > 0 && wanted >= classes_) {
          fail("the model has no class {}; its {} count from 0", wanted, classes_);
        }
        const auto found = static_cast<int>(result.map.at(x, y));
        ++tallies_[wanted].labelled;
        if (found >= 0 && found < unlabelled) ++tallies_[found].found;
        if (found == wanted) ++tallies_[found].right;
      }
    }
  }

  SegmentedPictures set_;
  Index classes_;
  int first_class_;
  std::array<Tally, unlabelled> tallies_;
};

}  // namespace

std::unique_ptr<Evaluation> Evaluation::of(const std::filesystem::path& path,
                                           const Predictor& predictor, const Metadata& metadata) {
  const Settings settings(metadata);
  const Labels& labels = predictor.labels();
  const Task task = predictor.task();
  if (task == Task::classify)
    return std::make_unique<ClassEvaluation>(path, labels, given_synsets(settings));
  if (task == Task::segment) {
    return std::make_unique<MapEvaluation>(path, labels, settings.given("reduce_labels") == "1");
  }
  if (predictor.finds_objects()) return std::make_unique<ObjectEvaluation>(path, labels, task);
  fail(ErrorKind::unsupported,
       "there is no measure for this model ({}), only for classifiers, segmenters and those that "
       "find objects; compare what `tercel predict --json` prints",
       name_of(task));
}

}  // namespace tercel
