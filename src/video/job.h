#pragma once

#include "http/access.h"
#include "video/analysis/model_config.h"
#include "video/analysis/timeline.h"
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

/// Recordings of what happens around events.
struct ClipSettings {
  std::filesystem::path folder;  ///< Empty for none.
  double before = 5, after = 5;  ///< Seconds.
  Index budget = 1'000'000'000;  ///< Bytes, for all clips in the folder.
  VideoOutputOptions options;
};

/// A line or a zone, and the stream that it is in, or -1 for all.
template <class Shape>
struct Placed {
  Shape shape;
  int stream = -1;
};

/// The lines and zones of all streams.
struct Shapes {
  std::vector<Placed<Line>> lines;
  std::vector<Placed<Zone>> zones;
  int width = 0, height = 0;  ///< As in AnalyticsOptions.

  bool empty() const { return lines.empty() && zones.empty(); }
  AnalyticsOptions of_stream(int stream) const;
};

/// All that `tercel stream` is to do.
struct Job {
  std::vector<SourceSettings> sources;
  std::optional<ModelConfig> primary;
  std::vector<ModelConfig> secondaries;
  bool tracks = true;
  bool decodes_on_gpu = true;
  Shapes shapes;
  double patience = 0.02;  ///< Seconds for which a batch waits to be filled.

  std::vector<SinkSettings> sinks;
  std::string lost_sink;  ///< Why one that a config asks for cannot be had.
  ClipSettings clips;
  http::Access access;  ///< To the live page, whose own address gives its host and port.
  Tiling tiling;
  double status_period = 5;  ///< Seconds, where the status is not on a terminal.

  /// Makes this the primary model, under the rules of any config that there is for one.
  void use_model(const std::filesystem::path& model);

  /// The CUDA device that all its models run on, if frames are to be decoded there.
  std::optional<int> decoding_gpu() const;

  /// One for each stream, for a primary model of this kind.
  std::vector<Timeline> timelines(Task task, bool finds_objects,
                                  const Timeline::LookBack& look_back = {}) const;
};

}  // namespace tercel::video
