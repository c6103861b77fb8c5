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
  const auto file = MappedFile::open(path);
  if (is_engine_file(*file)) {
    return {read_engine_model(file), read_engine_entries(file), fingerprint(file->bytes())};
  }
  return {is_darknet_file(path) ? read_darknet(path) : read_with_configs(path),
          {},
          fingerprint(file->bytes())};
}

}  // namespace tercel
