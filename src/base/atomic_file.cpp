#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include "base/error.h"
#include "base/mapped_file.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

/// A file that is being written, and that is removed unless it is put in place. Where the file
/// system allows, it has no name until then, so that not even a killed process leaves it behind.
class Draft {
 public:
  explicit Draft(const fs::path& folder)
      : name_(folder / text(".tercel-{:08x}.tmp", std::random_device()())),
        nameless_(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666)),
        path_(text("/proc/self/fd/{}", nameless_)) {
    if (access(path_.c_str(), W_OK) != 0) path_ = name_;
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  ~Draft() {
    if (nameless_ >= 0) close(nameless_);
    unlink(name_.c_str());
  }

  const fs::path& path() const { return path_; }

  bool replace(const fs::path& target) const {
    if (struct stat old{}; stat(target.c_str(), &old) == 0)
      chmod(path_.c_str(), old.st_mode & 0777);
    const bool is_named = path_ == name_ || linkat(AT_FDCWD, path_.c_str(), AT_FDCWD, name_.c_str(),
                                                   AT_SYMLINK_FOLLOW) == 0;
    return is_named && rename(name_.c_str(), target.c_str()) == 0;
  }

 private:
  fs::path name_;
  int nameless_;
  fs::path path_;
};

bool fill(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  std::ofstream stream(path, std::ios::binary);
  if (!stream.is_open()) return false;
  write(stream);
  stream.close();
  return stream.good();
}

bool flush_to_disk(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool flushed = fsync(descriptor) == 0;
  close(descriptor);
  return flushed;
}

/// The file that writing to `path` replaces, with a folder in its name.
fs::path target_of(const fs::path& path) {
  std::error_code unresolved;
  const fs::path target = fs::canonical(path, unresolved);
  return unresolved ? "." / path : target;
}

bool is_device(const fs::path& path) {
  std::error_code unresolved;
  return fs::is_other(path, unresolved);
}

[[noreturn]] void fail_to_write(const fs::path& path) {
  fail(kind_of_errno(errno), "{}: cannot write it ({}); check the folder and the free space",
       path.string(), std::generic_category().message(errno));
}

}  // namespace

void write_atomically(const fs::path& path, const std::function<void(std::ostream&)>& write,
                      bool durably) {
  const auto require = [&](bool succeeded) {
    if (!succeeded) fail_to_write(path);
  };
  // Renaming would replace a device such as /dev/null, or a link, instead of writing to it.
  if (is_device(path)) return require(fill(path, write));
  const fs::path target = target_of(path);

  const Draft draft(target.parent_path());
  require(fill(draft.path(), write) && (!durably || flush_to_disk(draft.path())));
  FileWatch::Scope::expect_unchanged();
  require(draft.replace(target));
  if (durably) flush_to_disk(target.parent_path());  // The new name is part of the folder.
}

void start_anew(const fs::path& path, std::string_view start) {
  if (is_device(path)) return;
  write_atomically(path, [&](std::ostream& out) { out << start; }, false);
  std::error_code unsupported;
  fs::permissions(path, fs::perms::owner_write, fs::perm_options::add, unsupported);
}

void require_writable(const fs::path& path) {
  if (!is_device(path) && access(target_of(path).parent_path().c_str(), W_OK) != 0)
    fail_to_write(path);
}

void create_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    fail("{}: cannot make this folder ({}); choose another", path.string(), error.message());
}

}  // namespace tercel
