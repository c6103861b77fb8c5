#include "tercel/predictor.h"

#include "engine/loaded_model.h"
#include "vision/results.h"
#include "vision/task_runner.h"
#include "vision/tiles.h"

namespace tercel {

class Predictor::State {
 public:
  State(const Engine& engine, const PredictorOptions& options)
      : runner(LoadedModel::of(engine), options),
        head_name(runner.head().name),
        most_in_all_tiles_(options.max_detections) {
    const Head& head = runner.head();
    if (options.tile && !head.finds_objects()) {
      fail("{}: tiles are for models that find objects, and this is a {}", runner.path(),
           noun_for(head));
    }
    const bool has_classes =
        head.task == Task::classify || head.task == Task::segment || head.finds_objects();
    if (!options.classes.empty() && !has_classes) {
      fail("{}: a {} has no classes to choose from", runner.path(), noun_for(head));
    }
  }

  std::vector<Result> predict(std::span<const Region> regions) {
    std::vector<Result> results =
        runner.options().tile ? run_in_tiles(regions) : runner.run(regions);
    for (const std::unique_ptr<State>& follower : followers_) follower->follow(regions, results);
    return results;
  }

  void then(std::unique_ptr<State> next) {
    if (!runner.head().finds_objects()) {
      fail("{}: a {} finds no objects for {} to run on; put a detector first", runner.path(),
           noun_for(runner.head()), next->runner.path());
    }
    if (!followers_.empty() && followers_.back()->runner.head().finds_objects()) {
      return followers_.back()->then(std::move(next));
    }
    followers_.push_back(std::move(next));
  }

  /// Runs on the objects of all `results` together, and adds to each what it finds there.
  void follow(std::span<const Region> regions, std::span<Result> results) {
    std::vector<Region> objects;
    for (std::size_t i = 0; i < results.size(); ++i) {
      for (std::size_t row = 0; row < results[i].size(); ++row)
        objects.push_back(region_of(regions[i].image, results[i], row));
    }
    std::vector<Result> findings = predict(objects);
    const Head& head = runner.head();
    auto finding = findings.begin();
    for (Result& result : results) {
      std::vector<std::size_t> kept;
      for (std::size_t row = 0; row < result.size(); ++row, ++finding) {
        // What was taken for text, and nothing else, is dropped if it cannot be read.
        const bool is_unreadable = result.task == Task::ocr && head.task == Task::ocr &&
                                   head.is_top_down && finding->texts.empty();
        if (!is_unreadable) kept.push_back(row);
        if (head.amend != nullptr) head.amend(result, row, *finding);
        add_finding(result, row, std::move(*finding), head.finds_objects());
      }
      if (kept.size() < result.size()) result = rows_of(std::move(result), kept);
    }
  }

  TaskRunner runner;
  std::string head_name;

 private:
  std::vector<Result> run_in_tiles(std::span<const Region> regions) {
    std::vector<Result> results;
    for (const Region& region : regions) {
      const std::vector<Region> tiles = tiles_of(region, runner.usual_size());
      results.push_back(
          merge_tiles(tiles, runner.run(tiles), *runner.options().iou, most_in_all_tiles_));
    }
    return results;
  }

  std::optional<int> most_in_all_tiles_;
  std::vector<std::unique_ptr<State>> followers_;
};

Purpose purpose_of(const Engine& engine) {
  const LoadedModel& model = *LoadedModel::of(engine);
  const Outline outline = Outline::of(model);
  const Head* head = in_context(model.path(), [&] { return &choose_head(outline); });
  return {head->task, head->finds_objects(), head->threshold};
}

Predictor::Predictor(const Engine& engine, const PredictorOptions& options)
    : state_(std::make_unique<State>(engine, options)) {}
Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

Result Predictor::predict(const ImageView& image) {
  return std::move(predict(std::span(&image, 1)).front());
}

std::vector<Result> Predictor::predict(std::span<const ImageView> images) {
  std::vector<Region> regions(images.size());
  std::ranges::transform(images, regions.begin(), whole_of);
  return state_->predict(regions);
}

std::vector<Result> Predictor::predict(std::span<const Region> regions) {
  return state_->predict(regions);
}

Predictor& Predictor::then(Predictor next) {
  state_->then(std::move(next.state_));
  return *this;
}

void Predictor::follow(std::span<const ImageView> images, std::span<Result> results) {
  if (images.size() != results.size())
    fail("there are {} results for {} pictures", results.size(), images.size());
  std::vector<Region> regions(images.size());
  std::ranges::transform(images, regions.begin(), whole_of);
  state_->follow(regions, results);
}

Task Predictor::task() const { return state_->runner.head().task; }
bool Predictor::finds_objects() const { return state_->runner.head().finds_objects(); }
const std::string& Predictor::head() const { return state_->head_name; }
float Predictor::threshold() const { return *state_->runner.options().threshold; }
const std::vector<std::string>& Predictor::labels() const { return state_->runner.labels(); }
const std::string& Predictor::description() const { return state_->runner.description(); }

}  // namespace tercel
