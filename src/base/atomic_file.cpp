#include "base/atomic_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include "base/error.h"

namespace tercel {
namespace {

bool flush_to_disk(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool flushed = fsync(descriptor) == 0;
  close(descriptor);
  return flushed;
}

}  // namespace

void write_atomically(const std::filesystem::path& path,
                      const std::function<void(std::ostream&)>& write, bool durably) {
  // Renaming over a device such as /dev/null would replace it, so those are written in place.
  std::error_code ignored;
  const bool in_place = std::filesystem::is_other(path, ignored);
  const std::filesystem::path target =
      in_place ? path : path.parent_path() / text(".tercel-{:08x}.tmp", std::random_device()());
  const auto require = [&](bool succeeded) {
    if (succeeded) return;
    fail("{}: cannot write it ({}); check the folder and the free space", path.string(),
         std::generic_category().message(errno));
  };
  try {
    std::ofstream stream(target, std::ios::binary);
    require(stream.is_open());
    write(stream);
    stream.close();
    require(stream.good());
    if (in_place) return;
    require((!durably || flush_to_disk(target)) && rename(target.c_str(), path.c_str()) == 0);
  } catch (...) {
    if (!in_place) std::filesystem::remove(target, ignored);
    throw;
  }
}

void create_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error)
    fail("{}: cannot make this folder ({}); choose another", path.string(), error.message());
}

}  // namespace tercel
