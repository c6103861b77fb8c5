#pragma once

#include "base/error.h"
#include "base/mapped_file.h"

namespace tercel {

/// What `decode` makes of a file, which must not point into it. If the file changes meanwhile, that
/// is the error, whatever came of decoding a mixture or the zeros that stand for its lost end.
auto decode_file(const std::filesystem::path& path, const auto& decode) {
  const auto file = MappedFile::open(path);
  auto decoded = [&] {
    try {
      return decode(*file);
    } catch (const Error&) {
      file->expect_unchanged();
      throw;
    }
  }();
  file->expect_unchanged();
  return decoded;
}

}  // namespace tercel
