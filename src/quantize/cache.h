#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace tercel::quantize {

/// A TensorRT calibration cache: for each tensor, the scale of a range of -127 to 127.
using Cache = std::map<std::string, float>;

/// Leaves out scales that are zero or infinite. Errors do not name `path`.
Cache read_cache(const std::filesystem::path& path);

void write_cache(const Cache& cache, const std::filesystem::path& path);

}  // namespace tercel::quantize
