#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

#include "base/mapped_file.h"
#include "graph/model.h"

namespace tercel {

/// Reads a model as its file states it: nodes may be unsorted, and operators are not bound (see
/// `prepare`). Weights stay in the mapping. Errors do not name `path`: the caller adds that
/// context.
Model read_onnx(const std::filesystem::path& path);

/// The same for a model that is part of a larger file. `bytes` lie within `file`. Such a model
/// cannot refer to external data.
Model read_onnx(const std::shared_ptr<const MappedFile>& file, std::span<const std::byte> bytes);

}  // namespace tercel
