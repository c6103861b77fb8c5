#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "tercel/error.h"

namespace tercel {

/// 8-bit RGB pixels in host memory that someone else owns, top row first.
struct ImageView {
  const std::uint8_t* pixels = nullptr;
  int width = 0;
  int height = 0;
  std::size_t row_bytes = 0;  ///< From one row to the next: at least three times `width`.
};

/// An 8-bit RGB picture.
class Image {
 public:
  Image() = default;

  /// Black.
  Image(int width, int height);

  /// Reads a JPEG, PNG, BMP, GIF, TGA or PNM file, and turns it upright as its EXIF data says.
  static Image load(const std::filesystem::path& path);

  /// Writes a JPEG or a PNG file, as the extension says, atomically.
  void save(const std::filesystem::path& path) const;

  int width() const { return width_; }
  int height() const { return height_; }
  std::uint8_t* row(int y) { return pixels_.data() + y * row_bytes(); }
  const std::uint8_t* row(int y) const { return pixels_.data() + y * row_bytes(); }
  operator ImageView() const { return {pixels_.data(), width_, height_, row_bytes()}; }

 private:
  std::size_t row_bytes() const { return std::size_t{3} * width_; }

  int width_ = 0;
  int height_ = 0;
  std::vector<std::uint8_t> pixels_;
};

}  // namespace tercel
