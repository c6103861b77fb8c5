#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>

namespace tercel {

/// Has `write` fill a temporary file beside `path`, flushes that to the disk and renames it. A
/// failure or a power cut at any point leaves the old file or the new one, never part of one.
/// Unless `durably`, it does not wait for the disk, and a power cut may leave the file damaged.
void write_atomically(const std::filesystem::path& path,
                      const std::function<void(std::ostream&)>& write, bool durably = true);

/// Replaces `path` with a writable file that holds `start`, and that the caller makes grow. Whoever
/// has the old one open keeps it. A device or a pipe is left alone.
void start_anew(const std::filesystem::path& path, std::string_view start = {});

/// Refuses a path whose folder is missing or read-only, ahead of long work that would be lost.
void require_writable(const std::filesystem::path& path);

/// Makes a folder and its parents, unless they exist.
void create_folder(const std::filesystem::path& path);

}  // namespace tercel
