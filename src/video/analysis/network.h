#pragma once

#include "video/analysis/model_config.h"

namespace tercel::video {

/// A config's model and those that follow it, ready to run. It belongs to one thread at a time.
class Network {
 public:
  /// `engines` are as `load_all` gives them. `for_tracker` asks for the weak detections too.
  Network(const ModelConfig& config, std::span<const Engine> engines, int batch, bool for_tracker);

  /// Takes any number of frames, or of objects in them.
  std::vector<Findings> run(std::span<const Region> regions);

  Task task() const { return predictor_.task(); }
  bool finds_objects() const { return predictor_.finds_objects(); }

  /// A line for each model.
  const std::vector<std::string>& descriptions() const { return descriptions_; }

 private:
  /// What is reported of all that the predictor gives.
  struct Selection {
    PredictorOptions options;
    float threshold = 0;
    std::optional<BoxRules> rules;
    bool keeps_weak = false;
  };

  static Selection selection_for(const ModelConfig& config, const Engine& engine, int batch,
                                 bool for_tracker);
  void add_follower(const ModelConfig& config, const Engine& engine);
  void warm_up(int width, int height, int batch);
  Findings select(Result candidates) const;

  Selection selection_;
  Predictor predictor_;
  std::vector<Predictor> followers_;
  std::vector<std::string> descriptions_;
};

}  // namespace tercel::video
