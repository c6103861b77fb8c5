// Classifiers: one list of scores, or one for each of several attributes.

#include "vision/heads/classifier.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "hub/catalog.h"
#include "vision/class_filter.h"
#include "vision/heads/lists.h"

namespace tercel {
namespace {

/// Whether anything is computed from an output, as from features, or from logits that also come as
/// probabilities.
bool is_intermediate(const Value* value) {
  const auto computes = [](const Node* reader) { return !reader->is_one_of("Identity Shape"); };
  while (std::ranges::none_of(value->readers, computes)) {
    if (value->producer == nullptr || !value->producer->is_one_of("Identity")) return false;
    value = value->producer->input(0);
  }
  return true;
}

/// The outputs that hold scores of their own.
std::vector<std::size_t> score_lists(const Outline& outline) {
  std::vector<std::size_t> lists;
  for (std::size_t i = 0; i < outline.outputs.size(); ++i) {
    const OutputOutline& output = outline.outputs[i];
    if (!output.is_list() || output.is_named("aux embed feat pooler")) continue;
    const bool is_features = is_as_long_as_features(output) && !is_probabilities(output);
    const auto is_its_softmax = [&](const OutputOutline& other) {
      return is_probabilities(other) && other.shape == output.shape;
    };
    const bool is_superseded =
        is_features ||
        (!is_probabilities(output) && std::ranges::any_of(outline.outputs, is_its_softmax));
    if (!is_superseded || !is_intermediate(outline.model->graph.outputs()[i].value))
      lists.push_back(i);
  }
  if (lists.empty() && outline.outputs[0].is_list()) lists.push_back(0);
  return lists;
}

Match match_classifier(const Outline& outline) {
  const std::vector<std::size_t> lists = score_lists(outline);
  if (lists.empty()) return {};
  const OutputOutline& first = outline.outputs[lists[0]];
  const bool is_named = first.is_named("logit prob class softmax");
  if (!outline.is_classifier()) return {.fits = true, .names = first.name == "logits"};
  const Settings settings(outline.model->metadata);
  return {.fits = true,
          .metadata = std::ssize(given_labels(settings)) == element_count(first.shape) ||
                      !settings.given("scores").empty(),
          .names = is_named,
          .graph = is_probabilities(first) || first.last == "LogSoftmax",
          .shapes = true};
}

void apply(Scoring scoring, std::vector<float>& scores) {
  if (scoring == Scoring::raw) return;
  if (scoring == Scoring::sigmoid) {
    for (float& score : scores) score = 1 / (1 + std::exp(-score));
    return;
  }
  const float highest = std::ranges::max(scores);
  double total = 0;
  for (float& score : scores) total += score = std::exp(score - highest);
  for (float& score : scores) score = static_cast<float>(score / total);
}

/// A lone logit stands for one class against its absence.
Scoring scoring_of(const OutputOutline& list, Settings& settings) {
  if (is_probabilities(list)) return Scoring::raw;
  return settings.get("scores", element_count(list.shape) == 1 ? "sigmoid" : "softmax",
                      parse_scoring);
}

struct ScoreList {
  std::size_t output;
  int first_class;  ///< Classes are numbered on from one output to the next.
  int classes;
  Scoring scoring;
  std::string attribute;
};

Labels labels_of_classes(const std::vector<ScoreList>& lists, Settings& settings, bool may_fetch) {
  const Index classes = lists[0].classes;
  const Index all = lists.back().first_class + lists.back().classes;
  Labels labels = given_labels(settings);
  if (labels.empty() && may_fetch && (classes == 1000 || classes == 1001)) {
    labels = hub::imagenet_labels();
    if (!labels.empty()) settings.assume_labels("ImageNet");
  }
  // TensorFlow's models put a class before ImageNet's.
  if (classes == 1001 && labels.size() == 1000) labels.insert(labels.begin(), "background");
  const bool names_all = std::ssize(labels) > classes + 1 || std::ssize(labels) == all;
  if (lists.size() == 1 || !labels.empty())
    labels = fit_labels(std::move(labels), names_all ? all : classes, settings);
  for (const ScoreList& list : lists) {
    for (Index i = std::ssize(labels) - list.first_class; i < list.classes; ++i) {
      labels.push_back(printable(text("{} {}", list.attribute, i)));
    }
  }
  return labels;
}

void add_best(const ScoreList& list, std::vector<float> scores, int top, const ClassFilter& wanted,
              Result& result) {
  apply(list.scoring, scores);
  if (!std::ranges::all_of(scores, [](float score) { return std::isfinite(score); })) {
    fail("the model's scores are not finite; check --mean and --std, or try --precision fp32");
  }
  std::vector<int> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int i) { return !wanted(list.first_class + i); });
  const auto last = order.begin() + std::clamp<Index>(top, 0, std::ssize(order));
  std::ranges::partial_sort(order, last, {}, [&](int i) { return std::pair(-scores[i], i); });
  for (const int i : std::span(order.begin(), last)) {
    result.classes.push_back(list.first_class + i);
    result.scores.push_back(scores[i]);
    if (!list.attribute.empty()) result.attributes.push_back(list.attribute);
  }
}

}  // namespace

Scoring parse_scoring(std::string_view name) {
  if (name == "softmax") return Scoring::softmax;
  if (name == "sigmoid") return Scoring::sigmoid;
  if (name == "raw") return Scoring::raw;
  fail("'{}' is not softmax, sigmoid or raw", name);
}

Decoding decode_classes(HeadBuilder& builder) {
  const std::vector<std::size_t> positions = score_lists(builder.outline);
  std::vector<ScoreList> lists;
  int classes = 0;
  for (const std::size_t position : positions) {
    const OutputOutline& output = builder.outline.outputs[position];
    lists.push_back({position, classes, static_cast<int>(element_count(output.shape)),
                     scoring_of(output, builder.settings),
                     positions.size() > 1 ? printable(output.name) : ""});
    classes += lists.back().classes;
  }
  Labels labels = labels_of_classes(lists, builder.settings, builder.options.fetch_labels);
  const ClassFilter wanted(builder.options.classes, labels, classes);
  const auto read = [=, top = builder.options.top](const PictureResults& results, Result& result) {
    for (const ScoreList& list : lists) {
      const std::span<const float> scores = results.floats(list.output);
      add_best(list, {scores.begin(), scores.end()}, top, wanted, result);
    }
  };
  return {read, std::move(labels)};
}

extern const Head classifier_head{.name = "classifier",
                                  .task = Task::classify,
                                  .match = match_classifier,
                                  .decode = decode_classes,
                                  .adapt = classifier_conventions,
                                  .size = {224, 224},
                                  .threshold = 0};

}  // namespace tercel
