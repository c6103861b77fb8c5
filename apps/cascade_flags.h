#pragma once

#include "picture_flags.h"

namespace tercel::cli {

/// A model of a cascade, with the flags that followed it.
struct CascadeStage {
  std::string name;
  Metadata settings;
  Shapes shapes;
  PredictorOptions options;

  // Set by `load`.
  std::optional<Engine> engine;
  Purpose purpose;
};

/// --then and --classes, and the limits of `declare_selection` for each model.
class CascadeFlags {
 public:
  /// Whatever flags are declared after this, and write to the metadata or the shapes of `flags`,
  /// are for the model that they follow.
  void declare(CommandLine& line, ModelFlags& flags);

  /// After parsing. --classes is for the first model.
  void finish(ModelFlags& flags);

  /// Loads each model where `flags` say, and does `settle_limits`.
  void load(const ModelFlags& flags);

  /// Limits that follow a model which finds no objects go to the finder before it. This loads only
  /// those that have limits.
  void settle_limits(const ModelFlags& flags);

  std::vector<CascadeStage> stages{1};

 private:
  void end_stage(ModelFlags& flags);

  PredictorOptions limits_;
  std::vector<std::string> classes_;
};

}  // namespace tercel::cli
