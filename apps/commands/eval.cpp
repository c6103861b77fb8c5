#include <algorithm>
#include <array>
#include <numeric>

#include "base/json.h"
#include "commands.h"
#include "picture_flags.h"
#include "terminal.h"
#include "vision/eval/datasets.h"
#include "vision/eval/evaluation.h"
#include "vision/recipe.h"

namespace tercel::cli {
namespace {

/// Enough to choose a batch by, before the model's labels allow the folder to be read.
constexpr std::size_t many_pictures = 100;

/// The ways in which models are usually given their pixels, where the model has not said.
std::vector<Metadata> usual_recipes(const Metadata& stated) {
  constexpr std::array<std::array<const char*, 2>, 7> statistics{{
      {imagenet_conventions.mean, imagenet_conventions.std},
      {"0", "255"},
      {"127.5", "127.5"},
      {"0", "1"},
      {"103.939,116.779,123.68", "1"},
      {"123.68,116.779,103.939", "1"},
      {"103.53,116.28,123.675", "57.375,57.12,58.395"},
  }};
  std::vector<Metadata> recipes;
  for (const auto& [mean, deviation] : statistics) {
    for (const char* channels : {"rgb", "bgr"}) {
      Metadata recipe{
          {"tercel.channels", channels}, {"tercel.mean", mean}, {"tercel.std", deviation}};
      std::erase_if(recipe, [&](const auto& entry) { return stated.contains(entry.first); });
      if (!recipe.empty() && std::ranges::count(recipes, recipe) == 0) recipes.push_back(recipe);
    }
  }
  return recipes;
}

/// Looks for the pre-processing with which a model does better than chance.
class RecipeSearch {
 public:
  RecipeSearch(const PictureFlags& flags, const PredictorOptions& options, Evaluation& evaluation)
      : flags_(flags), options_(options), evaluation_(evaluation) {}

  /// Tries all on a few pictures, and the best of them on more. Says what it finds.
  void run(const std::vector<Metadata>& recipes, double to_beat) {
    note("that is near chance, and the pre-processing was guessed; trying the usual recipes");
    std::vector<Trial> trials;
    trials.reserve(recipes.size());
    for (const Metadata& recipe : recipes) trials.push_back(attempt(recipe, 16));
    std::ranges::stable_sort(trials, std::greater(), &Trial::merit);
    trials.resize(std::min<std::size_t>(trials.size(), 4));
    for (Trial& trial : trials) trial = attempt(trial.recipe, 64);

    const Trial& best = *std::ranges::max_element(trials, {}, &Trial::merit);
    constexpr double clear_gain = 0.1;
    if (best.main.value < to_beat + clear_gain) {
      return note("none does clearly better; check that the labels are in the model's order");
    }
    std::vector<std::string> words;
    for (const auto& [key, value] : best.recipe) {
      words.push_back(text("--{} {}", key.substr(key.find('.') + 1), value));
    }
    note(text("try {}, which gives {} {:.2f} on {} of the pictures", join(words, " "),
              best.main.title, best.main.value, best.pictures));
  }

 private:
  struct Trial {
    Metadata recipe;
    Figure main;
    double merit = 0;
    std::size_t pictures = 0;
  };

  Trial attempt(const Metadata& recipe, std::size_t most_pictures) {
    const std::vector<std::string>& all = evaluation_.files();
    const std::size_t count = std::min(most_pictures, all.size());
    const auto number_of = [&](std::size_t i) { return i * all.size() / count; };
    std::vector<std::string> files(count);
    for (std::size_t i = 0; i < count; ++i) files[i] = all[number_of(i)];

    Options quiet = flags_.options;
    quiet.metadata.insert(recipe.begin(), recipe.end());
    Predictor predictor(Engine::load(flags_.file(), quiet), options_);
    evaluation_.clear();
    try {
      read_pictures(files, options_.batch, [&](const PictureGroup& group) {
        const std::vector<Result> results = predictor.predict(group.views());
        for (std::size_t i = 0; i < results.size(); ++i) {
          evaluation_.add(results[i], number_of(group.numbers[i]));
        }
      });
    } catch (const Error& error) {
      // Pixels far out of a model's range can give results that its head refuses.
      if (error.kind() != ErrorKind::bad_input) throw;
      return {recipe};
    }
    const std::vector<Figure> figures = evaluation_.figures();
    return {recipe, figures[0], figures[0].value + figures[1].value, count};
  }

  const PictureFlags& flags_;
  const PredictorOptions& options_;
  Evaluation& evaluation_;
};

void print_figures(const std::vector<Figure>& figures, Index pictures, bool as_json) {
  Json json{{"pictures", pictures}};
  std::string words;
  for (const auto& [key, title, value] : figures) {
    json[key] = value;
    words += text("{} {:.4f}  ", title, value);
  }
  print(as_json ? to_line(json) : text("{}({} pictures)", words, pictures));
}

}  // namespace

int eval_command(CommandLine& line) {
  PictureFlags flags;
  std::string path;
  PredictorOptions options{.threshold = 0.01F, .fetch_labels = true};
  flags.declare(line);
  line.add({"FOLDER", "", "Labelled pictures, a COCO JSON file, or YOLO's data.yaml"}, path);
  declare_selection(line, options);
  flags.declare_pictures(line);
  declare_head_settings(line, flags.options.metadata);
  line.parse();

  const Engine engine = flags.load();
  options.batch = flags.batch_for(engine, many_pictures);
  Predictor predictor(engine, options);
  const std::filesystem::path part = validation_part(path);
  const std::unique_ptr<Evaluation> evaluation = Evaluation::of(part, predictor, engine.metadata());
  note(predictor.description());
  if (part != path) note(text("measuring on {}", part.string()));

  Index pictures = 0;
  const int status =
      for_each_group(evaluation->files(), options.batch, [&](const PictureGroup& group) {
        const std::vector<Result> results = predictor.predict(group.views());
        for (std::size_t i = 0; i < results.size(); ++i, ++pictures)
          evaluation->add(results[i], group.numbers[i]);
      });
  if (pictures == 0) return status;
  const std::vector<Figure> figures = evaluation->figures();
  print_figures(figures, pictures, flags.json);

  const double score = figures.front().value;
  const std::vector<Metadata> recipes = usual_recipes(engine.metadata());
  if (score < 1.25 * evaluation->chance() + 0.04 && !recipes.empty()) {
    RecipeSearch(flags, options, *evaluation).run(recipes, score);
  }
  return status;
}

}  // namespace tercel::cli
