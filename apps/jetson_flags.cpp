#include "jetson_flags.h"

#include "drawn_files.h"
#include "terminal.h"

namespace tercel::cli {
namespace {

std::string path_of(const std::string& uri) {
  constexpr std::string_view scheme = "file://";
  if (uri.starts_with(scheme)) return uri.substr(scheme.size());
  const std::string extension = lowercase(std::filesystem::path(uri).extension().string());
  const bool is_video = std::ranges::count(split(".mp4 .mkv .avi .flv .mov", " "), extension) > 0;
  if (is_video || uri.find("://") != std::string::npos || uri.starts_with("/dev/video")) {
    fail("{}: video, cameras and displays are not supported; use pictures or folders", uri);
  }
  return uri;
}

void require_blob(const std::string& flag, const std::string& name,
                  const std::vector<TensorInfo>& tensors, const char* kind) {
  if (name.empty() || std::ranges::count(tensors, name, &TensorInfo::name) > 0) return;
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) names.push_back(text("'{}'", tensor.name));
  fail("{}={}: the model's {} are {}; name one of those, or leave the flag out", flag, name, kind,
       join(names));
}

}  // namespace

void JetsonFlags::declare_common(CommandLine& line, const std::string& default_network) {
  for (std::string& word : line.arguments()) {
    if (!word.starts_with("--")) continue;
    std::string flag = lowercase(word.substr(0, word.find('=')));
    std::ranges::replace(flag, '_', '-');
    word.replace(0, flag.size(), flag);
  }
  name = default_network;
  line.add({"URI", "", "A picture, folder or wildcard; then, optionally, where to draw"}, uris_);
  line.add({"--network", "NAME", text("A short name ({}) or a model's file", name)}, network_);
  line.add({"--model", "FILE", "The same; --network wins"}, name);
  line.add({"--input-blob", "NAME", "Optional: the input's name"}, input_blob_);
  line.add({"--log-level", "LEVEL", "silent, error or warning leave out the notes"},
           [this](const std::string& level) {
             const auto levels = split("silent error warning success info verbose debug", " ");
             const auto found = std::ranges::find(levels, level);
             if (found == levels.end()) fail("'{}' is not one of {}", level, join(levels));
             is_quiet_ = found - levels.begin() < 3;
           });
  line.add_flag("--profile", "Report the time for each picture", profile);
  line.add_flag("--headless,--verbose,--debug", "Accepted, and change nothing", ignored_);
  declare_missing(line, "--prototxt", "convert the Caffe model to ONNX");
  declare_missing(line, "--log-file", "redirect the output");
  declare_device(line);
  declare_pictures(line);
}

void JetsonFlags::declare_output_blob(CommandLine& line, const std::string& flag) {
  line.add({flag, "NAME", "Optional: an output's name"}, output_blobs_[flag]);
}

void JetsonFlags::declare_missing(CommandLine& line, const std::string& flag,
                                  const std::string& advice) {
  for (const std::string& word : line.arguments()) {
    if (word.starts_with(flag)) throw UsageError(text("{} is not supported; {}", word, advice));
  }
}

std::vector<std::string> JetsonFlags::input_files() const {
  if (uris_.size() > 2)
    throw UsageError("expected an input and an output; put a wildcard in quotes");
  return find_pictures({path_of(uris_.front())});
}

std::vector<std::string> JetsonFlags::output_files(const std::vector<std::string>& inputs) const {
  if (uris_.size() < 2) return {};
  const std::filesystem::path output = path_of(uris_[1]);
  const bool is_folder = std::filesystem::is_directory(output) || !output.has_extension();
  return drawn_files(is_folder ? output / "%i.jpg" : output, inputs);
}

Engine JetsonFlags::load_network() {
  if (!network_.empty()) name = network_;
  Engine engine = load();
  require_blob("--input-blob", input_blob_, engine.inputs(), "inputs");
  for (const auto& [flag, blob] : output_blobs_)
    require_blob(flag, blob, engine.outputs(), "outputs");
  return engine;
}

void JetsonFlags::inform(const std::string& line) const {
  if (!is_quiet_) note(line);
}

}  // namespace tercel::cli
