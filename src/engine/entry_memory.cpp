#include "engine/entry_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/user_cache.h"

namespace tercel {
namespace {

/// Absent if the folder cannot hold it.
Tensor in_nameless_file(const std::filesystem::path& folder, Index size) {
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0) return {};
  // With the space reserved, a full disk cannot end a later write with a signal.
  void* start = posix_fallocate(descriptor, 0, size) == 0
                    ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                    : MAP_FAILED;
  close(descriptor);
  if (start == MAP_FAILED) return {};
  const std::shared_ptr<void> mapping(start, [size](void* address) { munmap(address, size); });
  return {{DType::u8, {size}}, start, mapping};
}

}  // namespace

Tensor EntryMemory::operator()(Index size) {
  constexpr Index large = Index{1} << 20;
  if (size > heap_left_ && size >= large) {
    if (Tensor mapped = in_nameless_file(cache_folder(), size)) return mapped;
  }
  heap_left_ -= size;
  return Tensor({DType::u8, {size}});
}

}  // namespace tercel
