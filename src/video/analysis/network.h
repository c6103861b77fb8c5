#pragma once

#include "video/analysis/model_config.h"

namespace tercel::video {

/// A config's detector or classifier, ready to run. It belongs to one thread at a time.
class Network {
 public:
  /// `for_tracker` asks for the weak detections too.
  Network(const ModelConfig& config, const Engine& engine, int batch, bool for_tracker);

  /// Takes any number of frames, or of objects cut from them.
  std::vector<Findings> run(std::span<const ImageView> images);

  const std::string& description() const;

 private:
  void create_detectors(const ModelConfig& config, const Engine& engine, float usual_threshold);
  void warm_up(int width, int height);
  Findings select(const std::vector<Detection>& candidates, const ImageView& image) const;

  int id_;
  float class_threshold_;
  bool for_tracker_;
  BoxRules rules_;

  /// The batch, and on the CPU then 1: there, spare places in a batch cost as much as frames do.
  std::vector<int> batches_;
  std::vector<Detector> detectors_;  ///< One of these two has an element for each of `batches_`.
  std::vector<Classifier> classifiers_;
};

}  // namespace tercel::video
