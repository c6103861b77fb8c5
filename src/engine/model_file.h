#pragma once

#include <filesystem>
#include <string>

#include "graph/model.h"
#include "runtime/kernel_cache.h"

namespace tercel {

struct ModelFile {
  Model model;                   ///< As the file states it: not yet prepared.
  KernelCache::Entries entries;  ///< An engine file's disposable part.
  std::string fingerprint;       ///< Tells most files apart by content, without reading them whole.
};

/// Reads a model of any format. Errors do not name `path`.
ModelFile read_model_file(const std::filesystem::path& path);

}  // namespace tercel
