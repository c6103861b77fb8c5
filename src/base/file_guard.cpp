#include "base/file_guard.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <utility>

#include "base/strings.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

thread_local FileGuard* innermost_guard = nullptr;

/// Nothing unless it is a regular file: any number may share a device such as /dev/null.
std::optional<std::pair<std::uint64_t, std::uint64_t>> inode_of(const fs::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

/// The one of `files` that is `file`. Both are looked at again, as a deleted file's inode is
/// reused.
const fs::path* find_among(const auto& files, const auto& inode, const fs::path& file) {
  const auto found = files.find(inode);
  std::error_code gone;
  return found != files.end() && fs::equivalent(found->second, file, gone) ? &found->second
                                                                           : nullptr;
}

/// Without dots and links, even one that leads to no file yet.
fs::path real_path(fs::path path) {
  std::error_code ignored;
  constexpr int most_links = 40;
  for (int links = 0; links < most_links && fs::is_symlink(path, ignored); ++links) {
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

std::string bytes_at(const fs::path& file, std::uintmax_t offset, std::uintmax_t count) {
  std::string bytes(count, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes));
  bytes.resize(stream.gcount());
  return bytes;
}

[[noreturn]] void refuse_source(const fs::path& output, const fs::path& source) {
  fail("writing {} would replace the source {}; choose another output, to keep the original",
       output.string(), source.string());
}

[[noreturn]] void refuse_outputs(const fs::path& one, const fs::path& other) {
  fail("two outputs would write the same file, as {} and as {}; give each its own", one.string(),
       other.string());
}

}  // namespace

FileSeries FileSeries::of(const fs::path& file) {
  return {file, [own = file.filename()](const std::string& name) { return name == own; }};
}

bool FileSeries::holds(const fs::path& file) const {
  if (!has_name(file.filename())) return false;
  const fs::path folder = file.parent_path() / "./", own = first.parent_path() / "./";
  std::error_code neither_exists;
  return fs::equivalent(folder, own, neither_exists) ||
         (neither_exists && !fs::exists(folder, neither_exists) &&
          real_path(folder) == real_path(own));
}

FileGuard::FileGuard(bool may_overwrite)
    : overwrites(may_overwrite), outer_(std::exchange(innermost_guard, this)) {}

FileGuard::~FileGuard() { innermost_guard = outer_; }

void FileGuard::report_opened(const fs::path& file) {
  for (FileGuard* guard = innermost_guard; guard != nullptr; guard = guard->outer_) {
    guard->reads(file);
  }
}

void FileGuard::reads(const fs::path& file) {
  const auto inode = inode_of(file);
  if (!inode) return;
  if (const fs::path* output = find_among(replaced_, *inode, file)) refuse_source(*output, file);
  read_[*inode] = file;
}

void FileGuard::writes(const fs::path& file) {
  if (std::error_code ignored; fs::is_other(file, ignored)) return;
  const auto [known, is_new] = written_.emplace(real_path(file), file);
  if (!is_new) refuse_outputs(known->second, file);
  for (const FileSeries& series : series_) {
    if (series.holds(known->first)) refuse_outputs(series.first, file);
  }
  writes_existing(file);
}

void FileGuard::writes(const FileSeries& series) {
  for (const auto& [real, given] : written_) {
    if (series.holds(real)) refuse_outputs(given, series.first);
  }
  for (const FileSeries& other : series_) {
    if (series.holds(other.first) || other.holds(series.first)) {
      refuse_outputs(other.first, series.first);
    }
  }
  series_.push_back(series);
  const fs::path folder = series.first.parent_path();
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder / ".", absent)) {
    const fs::path name = entry.path().filename();
    if (series.has_name(name)) writes_existing(folder / name);
  }
}

void FileGuard::writes_existing(const fs::path& file) {
  const auto inode = inode_of(file);
  if (!inode) return;
  if (const fs::path* source = find_among(read_, *inode, file)) refuse_source(file, *source);
  if (const fs::path* other = find_among(replaced_, *inode, file)) refuse_outputs(*other, file);
  if (!overwrites) require_replaceable(file);
  replaced_[*inode] = file;
}

std::vector<fs::path> FileGuard::sources() const {
  std::vector<fs::path> files;
  files.reserve(read_.size());
  for (const auto& [inode, file] : read_) files.push_back(fs::absolute(file));
  return files;
}

bool is_picture_or_video(const fs::path& file) {
  constexpr std::string_view extensions =
      ".jpg .jpeg .png .bmp .tga .pnm .ppm .pgm .mp4 .mov .mkv .webm .avi .ts .mts .m2ts "
      ".h264 .h265 .264 .265 .hevc .mpg .mpeg .wmv .ogv .y4m .mjpeg";
  // JPEG, PNG, GIF, WebP or AVI, TIFF, Matroska and Flash. MP4, HEIC and AVIF have "ftyp".
  constexpr std::array signatures{"\xFF\xD8\xFF", "\x89PNG",          "GIF8", "RIFF",
                                  "II*",          "\x1A\x45\xDF\xA3", "FLV"};
  const std::string start = bytes_at(file, 0, 8);
  return is_listed(extension_of(file), extensions) || start.ends_with("ftyp") ||
         start.starts_with(std::string_view("MM\0*", 4)) ||
         std::ranges::any_of(signatures, [&](const char* it) { return start.starts_with(it); });
}

void require_replaceable(const fs::path& file) {
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  constexpr const char* advice =
      "choose another output, or replace it with --overwrite (in code, `overwrite`)";
  // To root, `access` allows everything.
  if ((status.st_mode & 0222) == 0 || access(file.c_str(), W_OK) != 0) {
    fail("{}: it is read-only; {}", file.string(), advice);
  }
  if (status.st_size > 0 && is_picture_or_video(file) && !is_marked(file)) {
    fail("{}: it is a picture or a video that tercel did not write; {}", file.string(), advice);
  }
}

std::string picture_mark(std::uintmax_t file_size) {
  return text("Written by tercel in {:010} bytes", file_size);
}

bool is_marked(const fs::path& file) {
  std::error_code missing;
  const std::uintmax_t size = fs::file_size(file, missing);
  if (missing) return false;
  const auto holds = [&](std::uintmax_t offset, std::uintmax_t count, const std::string& mark) {
    return bytes_at(file, offset, std::min(count, size)).find(mark) != std::string::npos;
  };
  // An MP4 file has its tags at its end or, if it was never finished, after its first second.
  constexpr std::uintmax_t header = 256, trailer = 1 << 16, first_second = 1 << 25;
  return holds(0, header, picture_mark(size)) ||
         holds(size - std::min(size, trailer), trailer, video_mark) ||
         holds(0, first_second, video_mark);
}

}  // namespace tercel
