#pragma once

#include <filesystem>

#include "base/file_guard.h"
#include "base/index.h"
#include "video/analysis/box_rules.h"

namespace tercel::video {

/// Which objects a secondary classifier looks at, and how often.
struct ObjectFilter {
  int model_id = -1;      ///< Their detector's, or -1 for any.
  std::set<int> classes;  ///< Empty for all.
  SizeRange size;

  /// A tracked object keeps its class for so many frames, or until it has grown by a fifth.
  int interval = std::numeric_limits<int>::max();
};

/// A model and its part in a stream: what an nvinfer config says, or the flags.
struct ModelConfig {
  enum class Task : std::uint8_t { recognised, detector, classifier };

  std::filesystem::path config;  ///< Empty if there is none.
  std::filesystem::path model;
  std::filesystem::path weights;  ///< If `model` is a Darknet .cfg.
  std::filesystem::path labels;
  std::filesystem::path calibration;  ///< TensorRT's cache, if the model is to run in INT8.
  Options options;                    ///< With the pre-processing in its metadata.
  int gpu = 0;                        ///< What the device "auto" takes, if there are GPUs.

  Task task = Task::recognised;
  int id = 1;
  int batch = 0;     ///< Zero if it is left open.
  int interval = 0;  ///< Frames that are skipped after each inference.

  /// Without `rules`, boxes are those of `tercel detect`. These overrule any that there are.
  std::optional<float> threshold;
  std::optional<float> iou;
  std::optional<int> max_detections;
  std::optional<BoxRules> rules;
  DrawOptions style;

  float class_threshold = 0;              ///< What a classifier's best score must exceed.
  std::optional<ObjectFilter> secondary;  ///< Present if it works on another model's objects.

  /// As Options::device, with "auto" settled.
  std::string device() const;

  Engine load() const;

  /// Tells `guard` of the files that it names, even those that `load` may do without.
  void guard_files(FileGuard& guard) const;
};

}  // namespace tercel::video
