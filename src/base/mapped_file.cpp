#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/file_guard.h"

namespace tercel {

std::shared_ptr<const MappedFile> MappedFile::open(const std::filesystem::path& path) {
  FileGuard::report_opened(path);
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    fail(kind_of_errno(errno), "cannot open it ({}); check the path",
         std::generic_category().message(errno));
  }
  struct stat status{};
  const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  const auto size = static_cast<std::size_t>(regular ? status.st_size : 0);
  void* start = size == 0 ? nullptr : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int cause = errno;
  close(descriptor);

  if (!regular) fail("it is a folder or a device; pass the path of a file");
  if (start == MAP_FAILED && cause == ENOMEM) {
    fail(ErrorKind::out_of_memory,
         "out of memory: it needs {} MB of address space; raise `ulimit -v`", size / 1'000'000 + 1);
  }
  if (start == MAP_FAILED)
    fail(kind_of_errno(cause), "cannot map it ({})", std::generic_category().message(cause));
  return std::shared_ptr<const MappedFile>(
      new MappedFile({static_cast<const std::byte*>(start), size}));
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

}  // namespace tercel
