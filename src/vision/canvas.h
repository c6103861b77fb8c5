#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "tercel/predictor.h"

namespace tercel {

using Color = std::array<std::uint8_t, 3>;

/// Pixels from (left, top) up to, but not including, (right, bottom).
struct Rectangle {
  int left = 0, top = 0, right = 0, bottom = 0;

  bool overlaps(const Rectangle& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
};

struct Tint {
  Color color{};
  float opacity = 0;
};

/// Draws on a picture, with lines and letters in proportion to it. What falls outside is left out.
class Canvas {
 public:
  explicit Canvas(Image& image);
  Canvas(Image& image, int letter_height) : image_(image), letter_height_(letter_height) {}

  void fill(const Rectangle& area, Color color, float opacity = 1);

  /// A line along the inside of `area`'s edge.
  void outline(const Rectangle& area, Color color);

  /// Smooth, with round ends. From a point to itself it is a disc.
  void line(Point from, Point to, float thickness, Color color);

  /// Lays over each pixel the tint that its value numbers.
  void paint(const Patch<std::uint8_t>& values, std::array<Tint, 256> tints);

  /// Of outlines.
  int line_width() const { return std::max(2, letter_height_ / 7); }

  /// A tag is one line of UTF-8 on a background, in black or white, whichever reads better.
  int tag_height() const { return letter_height_ * 5 / 4; }
  int tag_width(const std::string& words) const;
  void tag(int left, int top, const std::string& words, Color background);

  /// Draws into the view's own pixels, RGB or YUV, which must be writable.
  static Canvas over(const ImageView& image) { return Canvas(image); }

  int width() const { return image_.width; }
  int height() const { return image_.height; }

 private:
  explicit Canvas(const ImageView& image);

  /// `color` in the picture's own terms, which is how `blend` takes it.
  Color native(Color color) const;
  void blend(int x, int y, Color color, float opacity);

  ImageView image_;
  int letter_height_;
};

}  // namespace tercel
