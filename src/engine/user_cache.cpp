#include "engine/user_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <map>

#include "base/hash.h"
#include "base/strings.h"
#include "engine/engine_file.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

/// A use is noted as an access. To a process that has the file open, a new time of writing would
/// mean that its contents had changed.
void note_use(const fs::path& file) {
  const std::array<timespec, 2> accessed_and_written{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  utimensat(AT_FDCWD, file.c_str(), accessed_and_written.data(), 0);
}

std::pair<Index, Index> last_use(const fs::path& file) {
  struct stat status{};
  stat(file.c_str(), &status);
  return {status.st_atim.tv_sec, status.st_atim.tv_nsec};
}

Index size_limit() {
  const std::string_view megabytes = environment("TERCEL_CACHE_MB");
  if (megabytes.empty()) return 2000'000'000;
  return in_context("TERCEL_CACHE_MB", [&] { return parse_number<int>(megabytes); }) *
         Index{1000'000};
}

Index total_bytes(const KernelCache::Entries& entries) {
  Index total = 0;
  for (const auto& [key, entry] : entries) total += entry.bytes.size();
  return total;
}

void evict(const fs::path& folder, Index limit) {
  std::multimap<std::pair<Index, Index>, fs::directory_entry, std::greater<>> newest_first;
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    // The temporary files are those of writers that were killed.
    const fs::path extension = file.path().extension();
    if (extension == ".kernels" || extension == ".tmp") {
      newest_first.emplace(last_use(file), file);
    }
  }
  for (const auto& [time, file] : newest_first) {
    limit -= static_cast<Index>(file.file_size());
    if (limit < 0) fs::remove(file);
  }
}

}  // namespace

fs::path cache_folder() {
  if (const fs::path own = environment("TERCEL_CACHE_DIR"); !own.empty()) return own;
  if (const fs::path xdg = environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "tercel";
  const fs::path home = environment("HOME");
  return home.empty() ? home : home / ".cache" / "tercel";
}

UserCache::UserCache(std::string_view identity) {
  const fs::path folder = cache_folder();
  if (folder.empty() || size_limit() <= 0) return;
  path_ = folder / "kernels" / (content_hash(std::as_bytes(std::span(identity))) + ".kernels");
}

KernelCache::Entries UserCache::load() const {
  try {
    const auto file = MappedFile::open(path_);
    note_use(path_);
    return read_engine_entries(file);
  } catch (const Error&) {
    return {};
  }
}

void UserCache::add(KernelCache::Entries entries) const {
  if (path_.empty()) return;
  // Read afresh, since another process may have added its own.
  KernelCache::Entries all = entries;
  all.merge(load());
  if (total_bytes(all) > size_limit()) all = std::move(entries);
  if (total_bytes(all) > size_limit()) return;
  try {
    fs::create_directories(path_.parent_path());
    write_engine_file(path_, nullptr, all);
    evict(path_.parent_path(), size_limit());
  } catch (const std::exception&) {
    // A full or read-only folder, or a race with another process: the next start is slower.
  }
}

}  // namespace tercel
