#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tercel {

/// Files of one folder that are written one after another, such as numbered frames.
struct FileSeries {
  std::filesystem::path first;
  std::function<bool(const std::string& name)> has_name;

  /// Of this file alone.
  static FileSeries of(const std::filesystem::path& file);

  bool holds(const std::filesystem::path& file) const;
};

/// Keeps a piece of work from destroying a file. It is told what the work reads and will write, in
/// any order, and fails as soon as an output is a source, another output, or not to be replaced.
/// Files are compared by device and inode, so no link hides one.
///
/// While it lives, whatever its thread opens as a MappedFile counts as read. That covers a model
/// with all its parts, labels, configs and tensors, whichever code finds them.
class FileGuard {
 public:
  explicit FileGuard(bool may_overwrite = false);
  FileGuard(const FileGuard&) = delete;
  FileGuard& operator=(const FileGuard&) = delete;
  ~FileGuard();

  /// Allows what `require_replaceable` refuses. Nothing allows a source to be replaced.
  bool overwrites;

  /// For a file that another thread or a library opens.
  void reads(const std::filesystem::path& file);

  void writes(const std::filesystem::path& file);
  void writes(const FileSeries& series);

  /// Those that have been read, as absolute paths.
  std::vector<std::filesystem::path> sources() const;

  /// Tells each guard of this thread.
  static void report_opened(const std::filesystem::path& file);

 private:
  using Inode = std::pair<std::uint64_t, std::uint64_t>;
  using Files = std::map<Inode, std::filesystem::path>;

  void writes_existing(const std::filesystem::path& file);

  FileGuard* outer_;
  Files read_;
  Files replaced_;
  std::map<std::filesystem::path, std::filesystem::path> written_;  ///< By real path.
  std::vector<FileSeries> series_;
};

/// By its name or its first bytes.
bool is_picture_or_video(const std::filesystem::path& file);

/// Fails if `file` is read-only, or is a picture or a video without tercel's mark.
void require_replaceable(const std::filesystem::path& file);

/// Videos name this as their encoder, a tag that any program which rewrites them replaces.
inline constexpr const char* video_mark = "tercel (vision runtime)";

/// Editors keep a picture's comment, so this one holds only for a file of the size that it states.
/// Its length is always the same.
std::string picture_mark(std::uintmax_t file_size);

bool is_marked(const std::filesystem::path& file);

}  // namespace tercel
