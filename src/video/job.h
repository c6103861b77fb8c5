#pragma once

#include "video/analysis/model_config.h"
#include "video/sources/reader.h"

namespace tercel::video {

struct SinkSettings {
  std::string address;
  int stream = -1;  ///< The one that it shows, or -1 for all.
  VideoOutputOptions options;
};

/// The view of all streams. What is zero is chosen to suit their number.
struct Tiling {
  int rows = 0, columns = 0;
  int width = 0, height = 0;  ///< Of the whole.
};

/// All that `tercel stream` is to do.
struct Job {
  std::vector<SourceSettings> sources;
  std::optional<ModelConfig> primary;
  std::vector<ModelConfig> secondaries;
  bool tracks = true;
  double patience = 0.02;  ///< Seconds for which a batch waits to be filled.

  std::vector<SinkSettings> sinks;
  std::string lost_sink;  ///< Where a config asks for one that tercel does not have.
  Tiling tiling;
  double status_period = 5;  ///< Seconds, where the status is not on a terminal.

  /// Makes this the primary model, under the rules of any config that there is for one.
  void use_model(const std::filesystem::path& model);
};

}  // namespace tercel::video
