// Classifier and Detector, which are views of a Predictor.

#include <algorithm>

#include "tercel/vision.h"
#include "vision/results.h"

namespace tercel {
namespace {

template <class Item>
std::vector<std::vector<Item>> viewed_as(const std::vector<Result>& results,
                                         std::vector<Item> (*view)(const Result&)) {
  std::vector<std::vector<Item>> all(results.size());
  std::ranges::transform(results, all.begin(), view);
  return all;
}

}  // namespace

class Classifier::State : public Predictor {
  using Predictor::Predictor;
};

Classifier::Classifier(const Engine& engine, const ClassifierOptions& options)
    : state_(std::make_unique<State>(engine,
                                     PredictorOptions{.needs = Task::classify,
                                                      .top = options.top,
                                                      .batch = options.batch,
                                                      .fetch_labels = options.fetch_labels})) {}
Classifier::Classifier(Classifier&&) noexcept = default;
Classifier& Classifier::operator=(Classifier&&) noexcept = default;
Classifier::~Classifier() = default;

std::vector<Classification> Classifier::classify(const ImageView& image) {
  return classifications_of(state_->predict(image));
}

std::vector<std::vector<Classification>> Classifier::classify(std::span<const ImageView> images) {
  return viewed_as(state_->predict(images), classifications_of);
}

const std::vector<std::string>& Classifier::labels() const { return state_->labels(); }
const std::string& Classifier::description() const { return state_->description(); }

class Detector::State : public Predictor {
  using Predictor::Predictor;
};

Detector::Detector(const Engine& engine, const DetectorOptions& options)
    : state_(
          std::make_unique<State>(engine, PredictorOptions{.needs = Task::detect,
                                                           .threshold = options.threshold,
                                                           .iou = options.iou,
                                                           .max_detections = options.max_detections,
                                                           .batch = options.batch,
                                                           .decoder = options.decoder})) {}
Detector::Detector(Detector&&) noexcept = default;
Detector& Detector::operator=(Detector&&) noexcept = default;
Detector::~Detector() = default;

std::vector<Detection> Detector::detect(const ImageView& image) {
  return detections_of(state_->predict(image));
}

std::vector<std::vector<Detection>> Detector::detect(std::span<const ImageView> images) {
  return viewed_as(state_->predict(images), detections_of);
}

const std::vector<std::string>& Detector::labels() const { return state_->labels(); }
const std::string& Detector::head() const { return state_->head(); }
const std::string& Detector::description() const { return state_->description(); }

}  // namespace tercel
