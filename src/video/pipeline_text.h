#pragma once

// A pipeline in gst-launch's syntax, read without GStreamer.

#include <string>
#include <string_view>
#include <vector>

namespace tercel::video {

struct Element {
  std::string factory;  ///< "filesrc". Caps and references such as "mux." stand as elements too.
  std::vector<std::pair<std::string, std::string>> properties;  ///< Without quotes or escapes.

  bool is_sink() const;
};

std::vector<Element> elements_of(std::string_view pipeline);

/// Whether text with " ! " in it is a pipeline, and not a file's name: it has a source or a sink.
bool is_pipeline(std::string_view words);

}  // namespace tercel::video
