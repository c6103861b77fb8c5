#include "video/analysis/network.h"

#include <algorithm>

#include "engine/loaded_model.h"
#include "video/analysis/tracker.h"
#include "vision/heads/head.h"

namespace tercel::video {
namespace {

BoxRules rules_of(const ModelConfig& config, float usual_threshold) {
  BoxRules rules = config.rules.value_or(
      BoxRules{.usual = {.threshold = usual_threshold, .iou = DetectorOptions().iou}});
  const auto overrule = [&](ClassRule& rule) {
    rule.threshold = config.threshold.value_or(rule.threshold);
    rule.iou = config.iou.value_or(rule.iou);
  };
  overrule(rules.usual);
  for (auto& [class_id, rule] : rules.by_class) overrule(rule);
  return rules;
}

}  // namespace

Network::Network(const ModelConfig& config, const Engine& engine, int batch, bool for_tracker)
    : id_(config.id),
      class_threshold_(config.threshold.value_or(config.class_threshold)),
      for_tracker_(for_tracker),
      batches_{batch} {
  LoadedModel& model = *LoadedModel::of(engine);
  if (batch > 1 && !model.is_on_gpu()) batches_.push_back(1);
  const Outline outline = Outline::of(model);
  using Task = ModelConfig::Task;
  if (config.task == Task::recognised ? outline.is_classifier() : config.task == Task::classifier) {
    if (outline.outputs.size() > 1 && outline.is_classifier()) {
      model.note(text("{}: only its first output is classified", model.path()));
    }
    for (const int size : batches_) {
      classifiers_.emplace_back(engine, ClassifierOptions{1, size, config.config.empty()});
    }
  } else {
    create_detectors(config, engine,
                     in_context(model.path(), [&] { return choose_head(outline).threshold; }));
  }
  config.secondary ? warm_up(256, 256) : warm_up(1920, 1080);
}

/// A first run loads kernels and sizes buffers, which would cost cameras frames. So it is made now,
/// on NV12 of a likely size.
void Network::warm_up(int width, int height) {
  const std::size_t row_bytes = width;
  const std::vector<std::uint8_t> grey(row_bytes * height, 128);
  const ImageView frame{
      grey.data(), width, height, row_bytes, {grey.data(), grey.data() + 1, row_bytes, true}};
  for (const int size : batches_) run(std::vector<ImageView>(size, frame));
}

void Network::create_detectors(const ModelConfig& config, const Engine& engine,
                               float usual_threshold) {
  rules_ = rules_of(config, usual_threshold);
  // nvinfer has no limit on all classes together, so these are only far more than frames hold.
  const int most = !config.rules         ? DetectorOptions().max_detections
                   : rules_.common_iou() ? 1000
                                         : 10'000;
  DetectorOptions options{
      .threshold = std::min(rules_.least_threshold(), for_tracker_ ? weakest_score : 1),
      .iou = rules_.common_iou().value_or(1),
      .max_detections = config.max_detections.value_or(most)};
  for (const int size : batches_) {
    options.batch = size;
    detectors_.emplace_back(engine, options);
  }
}

Findings Network::select(const std::vector<Detection>& candidates, const ImageView& image) const {
  Findings findings{.is_inferred = true};
  for (Detection& kept : rules_.apply(candidates, image.height)) {
    findings.objects.emplace_back(Object{std::move(kept)}).model_id = id_;
  }
  constexpr std::size_t most_weak = 100;
  for (const Detection& it : candidates) {
    if (!for_tracker_ || findings.weak.size() == most_weak) break;
    const bool is_weak = it.score < rules_.of(it.class_id).threshold;
    if (is_weak && rules_.wants(it.class_id)) findings.weak.push_back(it);
  }
  return findings;
}

std::vector<Findings> Network::run(std::span<const ImageView> images) {
  std::vector<Findings> all;
  for (std::size_t i = 0; i < batches_.size(); ++i) {
    const std::span<const ImageView> left = images.subspan(all.size());
    const bool is_last = i + 1 == batches_.size();
    const auto part = is_last ? left : left.first(left.size() / batches_[i] * batches_[i]);
    if (!detectors_.empty()) {
      for (const auto& found : detectors_[i].detect(part)) {
        all.push_back(select(found, images[all.size()]));
      }
      continue;
    }
    for (auto& best : classifiers_[i].classify(part)) {
      if (best.front().score <= class_threshold_) best.clear();
      all.push_back({.is_inferred = true, .classes = std::move(best)});
    }
  }
  return all;
}

const std::string& Network::description() const {
  return detectors_.empty() ? classifiers_.front().description() : detectors_.front().description();
}

}  // namespace tercel::video
