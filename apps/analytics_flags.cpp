#include "analytics_flags.h"

#include "analytics/shapes.h"

namespace tercel::cli {
namespace {

/// A name that ends in @ and a number is for that stream alone.
template <class Shape>
video::Placed<Shape> placed(Shape shape) {
  const std::size_t mark = shape.name.find_last_not_of("0123456789");
  if (mark == std::string::npos || shape.name[mark] != '@' || mark + 1 == shape.name.size()) {
    return {std::move(shape)};
  }
  const int stream = parse_number<int>(std::string_view(shape.name).substr(mark + 1));
  shape.name.erase(mark);
  return {std::move(shape), stream};
}

}  // namespace

void AnalyticsFlags::declare(CommandLine& line) {
  line.add({.names = "--line",
            .value = "NAME=X,Y,X,Y",
            .help = "Count crossings; NAME@1 is for stream 1 alone; may be repeated",
            .repeated = true},
           [this](const std::string& words) { shapes.lines.push_back(placed(parse_line(words))); });
  line.add({.names = "--zone",
            .value = "NAME=X,Y,X,Y,X,Y...",
            .help = "Count what is inside, and for how long; likewise",
            .repeated = true},
           [this](const std::string& words) { shapes.zones.push_back(placed(parse_zone(words))); });
  line.add({"--clips", "FOLDER", "Record a video around each event"},
           [this](const std::string& folder) { clips.folder = folder; });
  line.add_number({"--clip-before", "S", "Seconds to record before an event (5)"}, clips.before,
                  0.0, 60.0);
  line.add_number({"--clip-after", "S", "And after it (5)"}, clips.after, 0.0, 3600.0);
  line.add_scaled(
      {"--clip-budget", "MB", "The oldest clips are deleted to stay within this (1000)"},
      clips.budget, 0.01, 1e9, 1e6);
}

void AnalyticsFlags::apply_to(video::Job& job) const {
  job.clips = clips;
  if (shapes.empty()) return;
  job.shapes = shapes;
  const int streams = static_cast<int>(job.sources.size());
  const auto check_streams = [&](const auto& all) {
    for (const auto& [shape, stream] : all) {
      if (streams == 0 || stream < streams) continue;
      fail("'{}' is for stream {}, but they count from 0 to {}", shape.name, stream, streams - 1);
    }
  };
  try {
    check_streams(shapes.lines);
    check_streams(shapes.zones);
    for (int stream = 0; stream < streams; ++stream) check_shapes(shapes.of_stream(stream));
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace tercel::cli
