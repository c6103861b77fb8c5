#include "engine/model_file.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "engine/engine_file.h"
#include "formats/darknet/reader.h"
#include "formats/model_configs.h"
#include "formats/onnx_reader.h"

namespace tercel {
namespace {

std::string fingerprint(std::span<const std::byte> bytes) {
  const std::size_t sample = std::min<std::size_t>(bytes.size(), 1 << 18);
  return text("{} {} {}", bytes.size(), content_hash(bytes.first(sample)),
              content_hash(bytes.last(sample)));
}

Model read_with_configs(const std::filesystem::path& path) {
  Model model = read_onnx(path);
  add_configs_beside(model, path);
  return model;
}

}  // namespace

ModelFile read_model_file(const std::filesystem::path& path) {
  const FileGuard opened;
  const auto file = MappedFile::open(path);
  ModelFile read{.fingerprint = fingerprint(file->bytes())};
  if (is_engine_file(*file)) {
    read.model = read_engine_model(file);
    read.entries = read_engine_entries(file);
  } else {
    read.model = is_darknet_file(path) ? read_darknet(path) : read_with_configs(path);
  }
  read.path = std::filesystem::absolute(path);
  read.sources = opened.sources();
  return read;
}

void guard_engine_file(FileGuard& guard, const std::filesystem::path& file,
                       const std::filesystem::path& model) {
  std::error_code missing;
  const bool is_update = is_regular_file(file, missing) && equivalent(file, model, missing) &&
                         is_engine_file(*MappedFile::open(file));
  if (!is_update) return guard.writes(file);
  if (!guard.overwrites) require_replaceable(file);
}

}  // namespace tercel
