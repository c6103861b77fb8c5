#pragma once

#include "command_line.h"
#include "tercel/video.h"

namespace tercel::cli {

/// How sources are read and videos are written, in jetson-inference's words. A flag that is not
/// given leaves its option alone.
struct VideoFlags {
  std::optional<int> width, height, loop, latency, bitrate;
  std::optional<double> rate;
  std::string flip, codec;

  void declare(CommandLine& line);
  VideoSourceOptions applied_to(VideoSourceOptions options) const;
  VideoOutputOptions applied_to(VideoOutputOptions options) const;
};

/// From now on, SIGHUP or a first Ctrl-C or SIGTERM only sets a flag, so files can be finished.
void catch_interrupts();
bool is_interrupted();

}  // namespace tercel::cli
