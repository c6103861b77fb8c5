#pragma once

// The files behind an address, for a FileGuard.

#include <span>

#include "base/file_guard.h"
#include "video/address.h"

namespace tercel::video {

/// None for a camera or a network.
std::vector<std::string> files_read_by(const Address& source);

/// The file or the numbered files that an output writes. None for a window or a network.
std::vector<FileSeries> files_written_by(const Address& output);

/// The pictures of one folder or wildcard, less those that an earlier run left in `outputs`. If
/// there are no others, they are what the user meant, and stay.
std::vector<std::string> without_earlier_results(std::vector<std::string> pictures,
                                                 std::span<const FileSeries> outputs);

/// Tells `guard` of a source's files. Returns its pictures, as `without_earlier_results` does.
std::vector<std::string> guard_source(FileGuard& guard, const Address& source,
                                      std::span<const FileSeries> outputs = {});

void guard_output(FileGuard& guard, const Address& output);

/// The addresses of all VideoSources that exist.
std::vector<Address> open_video_sources();

}  // namespace tercel::video
