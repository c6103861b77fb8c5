#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/file_guard.h"
#include "base/lost_pages.h"
#include "base/private_copies.h"

namespace tercel {
namespace {

thread_local FileWatch::Scope* innermost_scope = nullptr;
thread_local PrivateCopies* private_copies = nullptr;

[[noreturn]] void fail_to(const char* action, const char* advice = "") {
  const int cause = errno;
  fail(kind_of_errno(cause), "cannot {} it ({}){}", action, std::generic_category().message(cause),
       advice);
}

/// Kernels read weights where they lie, so a large copy gets huge pages, as a mapping may.
void* memory_for_copy(std::size_t size) {
  const bool is_large = size > MappedFile::largest_copied;
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | (is_large ? 0 : MAP_POPULATE), -1, 0);
  if (is_large && start != MAP_FAILED) madvise(start, size, MADV_HUGEPAGE);
  return start;
}

}  // namespace

/// The open file, and how it was when it was opened.
class MappedFile::Source {
 public:
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  explicit Source(const std::filesystem::path& path)
      : path_(path.string()), descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ < 0) fail_to("open", "; check the path");
    fstat(descriptor_, &opened_);
  }
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  ~Source() { close(descriptor_); }

  bool is_regular() const { return S_ISREG(opened_.st_mode); }
  std::size_t size() const { return opened_.st_size; }

  void* map() {
    void* start = mmap(nullptr, size(), PROT_READ, MAP_PRIVATE, descriptor_, 0);
    if (start != MAP_FAILED) lost_pages_.emplace(start, size());
    return start;
  }

  void copy_to(std::byte* to) const {
    for (std::size_t done = 0; done < size();) {
      const ssize_t count = read(descriptor_, to + done, size() - done);
      if (count < 0) fail_to("read");
      if (count == 0) break;
      done += count;
    }
    expect_unchanged();
  }

  /// A write sets the time before it changes a byte. Renaming another file over this one does not.
  void expect_unchanged() const {
    struct stat now{};
    if (fstat(descriptor_, &now) == 0 && now.st_size == opened_.st_size &&
        now.st_mtim.tv_sec == opened_.st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == opened_.st_mtim.tv_nsec && !(lost_pages_ && lost_pages_->any())) {
      return;
    }
    fail(
        "{} was written to, or its disk failed, while it was in use; load it again, and replace "
        "files by renaming, as `mv` does",
        path_);
  }

 private:
  std::string path_;
  int descriptor_;
  struct stat opened_{};
  std::optional<LostPages> lost_pages_;
};

MappedFile::MappedFile() = default;

std::shared_ptr<const MappedFile> MappedFile::open(const std::filesystem::path& path) {
  FileGuard::report_opened(path);
  if (private_copies != nullptr && private_copies->files_.contains(path)) {
    return private_copies->files_[path];
  }
  auto source = std::make_unique<Source>(path);
  if (!source->is_regular()) fail("it is a folder or a device; pass the path of a file");
  const std::shared_ptr<MappedFile> file(new MappedFile);
  const std::size_t size = source->size();
  if (size == 0) return file;

  const bool is_copied = size <= largest_copied || private_copies != nullptr;
  void* start = is_copied ? memory_for_copy(size) : source->map();
  if (start == MAP_FAILED && errno == ENOMEM) {
    fail(ErrorKind::out_of_memory,
         "out of memory: it needs {} MB of address space; raise `ulimit -v`", size / 1'000'000 + 1);
  }
  if (start == MAP_FAILED) fail_to("map");
  file->bytes_ = {static_cast<const std::byte*>(start), size};
  if (is_copied) {
    source->copy_to(static_cast<std::byte*>(start));
    if (private_copies != nullptr) private_copies->files_[path] = file;
  } else {
    file->source_ = std::move(source);
    FileWatch::Scope::add(file);
  }
  return file;
}

MappedFile::~MappedFile() {
  source_.reset();
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::expect_unchanged() const {
  if (source_) source_->expect_unchanged();
}

PrivateCopies::PrivateCopies() : outer_(std::exchange(private_copies, this)) {}
PrivateCopies::~PrivateCopies() { private_copies = outer_; }

FileWatch::Scope::Scope(FileWatch& watch)
    : watch_(watch), outer_(std::exchange(innermost_scope, this)) {}

FileWatch::Scope::~Scope() { innermost_scope = outer_; }

void FileWatch::Scope::add(const std::shared_ptr<const MappedFile>& file) {
  for (const Scope* scope = innermost_scope; scope != nullptr; scope = scope->outer_) {
    std::erase_if(scope->watch_.files_, [](const auto& known) { return known.expired(); });
    scope->watch_.files_.push_back(file);
  }
}

void FileWatch::Scope::expect_unchanged() {
  for (const Scope* scope = innermost_scope; scope != nullptr; scope = scope->outer_) {
    scope->watch_.expect_unchanged();
  }
}

void FileWatch::expect_unchanged() const {
  for (const auto& known : files_) {
    if (const auto file = known.lock()) file->expect_unchanged();
  }
}

}  // namespace tercel
