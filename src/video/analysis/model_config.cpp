#include "video/analysis/model_config.h"

#include <algorithm>
#include <random>

#include "base/atomic_file.h"
#include "base/strings.h"
#include "engine/loaded_model.h"
#include "engine/precision.h"
#include "quantize/quantize.h"
#include "vision/labels.h"

namespace tercel::video {
namespace {

namespace fs = std::filesystem;

/// nvinfer's files have a line for each of a detector's classes, and one line with all of a
/// classifier's. Either is taken for either.
std::string nvinfer_labels(const fs::path& file, bool is_classifier) {
  Labels lines = read_label_lines(file);
  std::erase(lines, "");
  const bool is_list = lines.size() == 1 || (is_classifier && split(lines[0], ";").size() > 1);
  if (is_list) return join(split(lines[0], ";"), "\n");
  for (std::string& line : lines) line = line.substr(0, line.find(';'));
  return join(lines, "\n");
}

/// Like nvinfer, this does without INT8 if the cache is of no use.
Engine load_calibrated(const fs::path& model, const fs::path& cache, const Options& options) {
  std::string problem;
  const auto calibrate = [&](Model& read) {
    if (cache.empty() || is_quantized(read)) return;
    try {
      quantize::from_cache(read, cache);
    } catch (const Error& error) {
      problem = error.what();
    }
  };
  Engine engine = LoadedModel::load(model, options, calibrate);
  if (problem.empty()) return engine;
  if (options.on_note) options.on_note(text("running without INT8: {}", problem));
  return Engine::load(model, options);  // The first may be half changed.
}

/// An engine finds a Darknet model's two files by their name, so a pair of links stands for them.
Engine load_darknet(const fs::path& network, const fs::path& weights,
                    const std::function<Engine(const fs::path&)>& load) {
  if (fs::path(network).replace_extension(".weights") == weights) return load(network);
  const fs::path folder = fs::temp_directory_path() / text("tercel-{:08x}", std::random_device()());
  create_folder(folder);
  const std::shared_ptr<void> cleanup(nullptr, [&](void* /*nothing*/) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  });
  const fs::path link = folder / network.filename().replace_extension(".cfg");
  fs::create_symlink(network, link);
  fs::create_symlink(weights, fs::path(link).replace_extension(".weights"));
  return load(link);
}

}  // namespace

std::string ModelConfig::device() const {
  if (options.device != "auto") return options.device;
  return Device::parse("auto").gpu ? text("cuda:{}", gpu) : "cpu";
}

void ModelConfig::guard_files(FileGuard& guard) const {
  for (const fs::path& file : {model, weights, labels, calibration}) guard.reads(file);
}

Engine ModelConfig::load() const {
  if (config.empty()) return Engine::load(model, options);
  return in_context(config.string(), [&] {
    for (const fs::path& file : {model, weights}) {
      if (file.empty() || fs::exists(file)) continue;
      fail("there is no {}; a relative path starts from the config's folder", file.string());
    }
    Options complete = options;
    complete.device = device();
    if (!labels.empty() && !complete.metadata.contains("tercel.labels")) {
      complete.metadata["tercel.labels"] = nvinfer_labels(labels, task == Task::classifier);
      complete.metadata["tercel.partial_labels"] = "1";
    }
    const auto load_file = [&](const fs::path& file) {
      return load_calibrated(file, calibration, complete);
    };
    return weights.empty() ? load_file(model) : load_darknet(model, weights, load_file);
  });
}

}  // namespace tercel::video
