#pragma once

#include <filesystem>

#include "base/file_guard.h"
#include "base/index.h"
#include "video/analysis/box_rules.h"

namespace tercel::video {

/// Which objects a secondary model looks at, and how often.
struct ObjectFilter {
  int model_id = -1;      ///< Their detector's, or -1 for any.
  std::set<int> classes;  ///< Empty for all.
  SizeRange size;

  /// What was found in a tracked object holds for so many frames. Without this, a class holds for
  /// ever and all else for one frame. A class holds only until the object has grown by a fifth.
  std::optional<int> interval;
};

/// A model and its part in a stream: what an nvinfer config says, or the flags.
struct ModelConfig {
  std::filesystem::path config;  ///< Empty if there is none.
  std::filesystem::path model;
  std::filesystem::path weights;  ///< If `model` is a Darknet .cfg.
  std::filesystem::path labels;
  std::filesystem::path calibration;  ///< TensorRT's cache, if the model is to run in INT8.
  Options options;                    ///< With the pre-processing in its metadata.
  int gpu = 0;                        ///< What the device "auto" takes, if there are GPUs.

  int id = 1;
  int batch = 0;     ///< Zero if it is left open.
  int interval = 0;  ///< Frames that are skipped after each inference.

  /// Without `rules`, results are those of `tercel predict`. This overrules any that there are.
  PredictorOptions prediction;
  std::optional<BoxRules> rules;
  DrawOptions style;

  /// Takes a list of numbers for an embedding, unless something says that they are classes.
  bool takes_lists_for_features = false;
  float class_threshold = 0;              ///< What a classifier's best score must exceed.
  std::optional<ObjectFilter> secondary;  ///< Present if it works on another model's objects.
  std::vector<ModelConfig> followers;     ///< Those of --then.

  /// As Options::device, with "auto" settled.
  std::string device() const;

  Engine load() const;

  /// Its engine, and then its followers'.
  std::vector<Engine> load_all() const;

  /// Tells `guard` of the files that it names, even those that `load` may do without.
  void guard_files(FileGuard& guard) const;
};

}  // namespace tercel::video
