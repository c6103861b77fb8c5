// Hands libFuzzer's inputs to the reader that TERCEL_FUZZ_FORMAT names. A reader may refuse a file
// with an Error; anything else that it throws, and whatever a sanitizer reports, is a finding.

#include <cstdlib>
#include <fstream>
#include <map>

#include "formats/npy.h"
#include "quantize/cache.h"
#include "tercel/engine.h"
#include "video/config/deepstream.h"

namespace tercel::test {
namespace {

/// In the current folder.
std::filesystem::path saved(const char* name, std::string_view bytes) {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

void compile(const std::filesystem::path& model) {
  Engine::load(model, {.device = "cpu", .threads = 1}).compile();
}

/// The weights follow the text, after a zero byte.
void compile_darknet(std::string_view bytes) {
  const std::size_t end = std::min(bytes.find('\0'), bytes.size());
  saved("input.weights", bytes.substr(std::min(end + 1, bytes.size())));
  compile(saved("input.cfg", bytes.substr(0, end)));
}

void read_config(std::string_view bytes) {
  video::Job job;
  const bool is_yaml = bytes.find("property:") != std::string_view::npos;
  video::add_config(saved(is_yaml ? "input.yml" : "input.txt", bytes), job,
                    [](std::string_view) {});
}

void read(std::string_view bytes) {
  using Bytes = std::string_view;
  static const std::map<std::string, void (*)(Bytes)> readers{
      {"onnx", [](Bytes file) { compile(saved("input.onnx", file)); }},
      {"engine", [](Bytes file) { compile(saved("input.tercel", file)); }},
      {"darknet", compile_darknet},
      {"npy", [](Bytes file) { read_npy(saved("input.npy", file)); }},
      {"cache", [](Bytes file) { quantize::read_cache(saved("input.cache", file)); }},
      {"nvinfer", read_config},
  };
  const char* format = std::getenv("TERCEL_FUZZ_FORMAT");
  readers.at(format != nullptr ? format : "onnx")(bytes);
}

}  // namespace
}  // namespace tercel::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  try {
    tercel::test::read({bytes, size});
  } catch (const tercel::Error&) {
    // Refused, as it may be.
  }
  return 0;
}
