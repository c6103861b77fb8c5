#pragma once

// The `.tercel` container, as docs/engine-file.md specifies it. The per-user cache uses it too,
// with no model inside.

#include <filesystem>
#include <memory>

#include "base/mapped_file.h"
#include "graph/model.h"
#include "runtime/kernel_cache.h"

namespace tercel {

bool is_engine_file(const MappedFile& file);

/// The portable part. Fails if it is damaged or of a later format.
Model read_engine_model(const std::shared_ptr<const MappedFile>& file);

/// The disposable part, in place: as much of it as can be found. Never fails.
KernelCache::Entries read_engine_entries(const std::shared_ptr<const MappedFile>& file);

/// `model` may be null.
void write_engine_file(const std::filesystem::path& path, const Model* model,
                       const KernelCache::Entries& entries);

}  // namespace tercel
