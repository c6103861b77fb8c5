#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/loaded_model.h"
#include "hub/catalog.h"
#include "tercel/vision.h"
#include "vision/heads/head.h"
#include "vision/labels.h"

namespace tercel {
namespace {

Outline classifier_outline(const LoadedModel& model) {
  Outline outline = Outline::of(model);
  if (outline.is_classifier()) return outline;
  if (const Head* head = recognise_head(outline)) {
    fail("{}: this is a detector ({}), not a classifier; use `tercel detect`", model.path(),
         head->name);
  }
  fail(
      "{}: this is not a classifier, whose output is one list of scores: it gives {}; use "
      "`tercel detect` for boxes, or `tercel run` for tensors",
      model.path(), outline.describe_outputs());
}

/// Whether the first output is the result of a softmax or a sigmoid, only reshaped or converted.
bool gives_probabilities(const Graph& graph) {
  static const std::set<std::string> keeps_values{"Cast",     "DequantizeLinear", "Flatten",
                                                  "Identity", "QuantizeLinear",   "Reshape",
                                                  "Squeeze",  "Transpose",        "Unsqueeze"};
  const Node* node = graph.outputs().front().value->producer;
  while (node != nullptr && keeps_values.contains(node->source.op_type)) {
    node = node->input(0)->producer;
  }
  return node != nullptr &&
         (node->source.op_type == "Softmax" || node->source.op_type == "Sigmoid");
}

/// A lone logit stands for one class against its absence.
void to_probabilities(std::vector<float>& logits) {
  const bool is_lone = logits.size() == 1;
  const float highest = std::max(std::ranges::max(logits), is_lone ? 0 : logits.front());
  double total = is_lone ? std::exp(-highest) : 0;
  for (float& value : logits) total += value = std::exp(value - highest);
  for (float& value : logits) value = static_cast<float>(value / total);
}

Labels classifier_labels(Index classes, Settings& settings, bool may_fetch) {
  Labels labels = given_labels(settings);
  if (labels.empty() && may_fetch && (classes == 1000 || classes == 1001)) {
    labels = hub::imagenet_labels();
    if (!labels.empty()) settings.assume_labels("ImageNet");
  }
  // TensorFlow's models put a class before ImageNet's.
  if (classes == 1001 && labels.size() == 1000) labels.insert(labels.begin(), "background");
  return fit_labels(std::move(labels), classes, settings);
}

}  // namespace

class Classifier::State {
 public:
  State(LoadedModel& model, const ClassifierOptions& options) : top_(options.top) {
    const Outline outline = classifier_outline(model);
    const Index classes = element_count(outline.outputs.front().shape);
    Settings settings(model.model().metadata);
    const Recipe recipe = in_context(model.path(), [&] {
      Recipe made = Recipe::of(outline, classifier_conventions(outline), settings);
      labels = classifier_labels(classes, settings, options.fetch_labels);
      return made;
    });
    pipeline_.emplace(model, outline, recipe, options.batch);
    gives_logits_ = !gives_probabilities(model.model().graph);
    description = text("classifier, {}x{}, {} classes, on {}{}", outline.height, outline.width,
                       classes, model.device_name(), settings.assumptions());
  }

  std::vector<std::vector<Classification>> classify(std::span<const ImageView> images) {
    std::vector<std::vector<Classification>> all;
    pipeline_->run(images, [&](const ImageView& /*image*/, const PictureResults& results) {
      all.push_back(best_of(results.floats(0)));
    });
    return all;
  }

  Labels labels;
  std::string description;

 private:
  std::vector<Classification> best_of(std::vector<float> scores) const {
    if (gives_logits_) to_probabilities(scores);
    if (!std::ranges::all_of(scores, [](float score) { return std::isfinite(score); })) {
      fail("the model's scores are not finite; check --mean and --std, or try --precision fp32");
    }
    std::vector<int> order(scores.size());
    std::iota(order.begin(), order.end(), 0);
    const auto last = order.begin() + std::clamp<Index>(top_, 0, std::ssize(order));
    std::ranges::partial_sort(order, last, {}, [&](int i) { return std::pair(-scores[i], i); });
    std::vector<Classification> best;
    for (const int i : std::span(order.begin(), last)) {
      best.push_back({i, scores[i], label_of(labels, i)});
    }
    return best;
  }

  int top_;
  bool gives_logits_ = false;
  std::optional<Pipeline> pipeline_;
};

Classifier::Classifier(const Engine& engine, const ClassifierOptions& options)
    : state_(std::make_unique<State>(*LoadedModel::of(engine), options)) {}
Classifier::Classifier(Classifier&&) noexcept = default;
Classifier& Classifier::operator=(Classifier&&) noexcept = default;
Classifier::~Classifier() = default;

std::vector<Classification> Classifier::classify(const ImageView& image) {
  return std::move(state_->classify({&image, 1}).front());
}

std::vector<std::vector<Classification>> Classifier::classify(std::span<const ImageView> images) {
  return state_->classify(images);
}

const std::vector<std::string>& Classifier::labels() const { return state_->labels; }
const std::string& Classifier::description() const { return state_->description; }

}  // namespace tercel
