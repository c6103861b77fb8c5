#pragma once

// What must be known of a file, and GStreamer does not tell. A file that cannot be read has no
// answers: opening it as a source will say why.

#include <filesystem>
#include <string>

namespace tercel::video {

/// Whether it is a GIF with more than one picture.
bool is_animated_gif(const std::filesystem::path& file);

/// The VideoSourceOptions::flip that turns a Matroska or WebM file upright, by its track's
/// projection or a ROTATE tag. Empty if it has neither, or is another kind of file.
std::string matroska_flip(const std::filesystem::path& file);

}  // namespace tercel::video
