#pragma once

#include <filesystem>
#include <string>

#include "base/file_guard.h"
#include "graph/model.h"
#include "runtime/kernel_cache.h"

namespace tercel {

struct ModelFile {
  Model model;                   ///< As the file states it: not yet prepared.
  KernelCache::Entries entries;  ///< An engine file's disposable part.
  std::string fingerprint;       ///< Tells most files apart by content, without reading them whole.
  std::filesystem::path path;    ///< Absolute, as are `sources`.
  std::vector<std::filesystem::path> sources;  ///< All the files that it was read from.
};

/// Reads a model of any format. Errors do not name `path`.
ModelFile read_model_file(const std::filesystem::path& path);

/// Tells `guard` of an engine file that is to be written. It may be `model`, if that is one too:
/// updating an engine file from itself loses nothing.
void guard_engine_file(FileGuard& guard, const std::filesystem::path& file,
                       const std::filesystem::path& model);

}  // namespace tercel
