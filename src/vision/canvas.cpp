#include "vision/canvas.h"

#include <stb/stb_truetype.h>

#include <algorithm>
#include <cmath>

// The font is part of the program, so that labels look the same on a machine with no fonts.
asm(".pushsection .rodata\n.balign 16\ntercel_font:\n.incbin \"" TERCEL_FONT "\"\n.popsection");
extern "C" [[gnu::visibility("hidden")]] const unsigned char tercel_font[];

namespace tercel {
namespace {

const stbtt_fontinfo* font() {
  static const stbtt_fontinfo loaded = [] {
    stbtt_fontinfo info{};
    stbtt_InitFont(&info, tercel_font, 0);
    return info;
  }();
  return &loaded;
}

std::u32string letters_of(const std::string& words) {
  try {
    return std::filesystem::path(std::u8string(words.begin(), words.end())).u32string();
  } catch (const std::filesystem::filesystem_error&) {
    return U"\uFFFD";
  }
}

int advance_of(char32_t letter, float scale) {
  int advance = 0;
  stbtt_GetCodepointHMetrics(font(), static_cast<int>(letter), &advance, nullptr);
  return static_cast<int>(std::lround(static_cast<float>(advance) * scale));
}

}  // namespace

Canvas::Canvas(Image& image)
    : image_(image), letter_height_(std::max(13, (image.width() + image.height()) / 70)) {}

void Canvas::blend(int x, int y, Color color, float opacity) {
  if (x < 0 || y < 0 || x >= image_.width() || y >= image_.height()) return;
  std::uint8_t* pixel = image_.row(y) + 3 * x;
  for (int c = 0; c < 3; ++c) {
    pixel[c] += static_cast<int>(opacity * static_cast<float>(color[c] - pixel[c]));
  }
}

void Canvas::fill(const Rectangle& area, Color color, float opacity) {
  for (int y = std::max(area.top, 0); y < std::min(area.bottom, image_.height()); ++y) {
    for (int x = std::max(area.left, 0); x < std::min(area.right, image_.width()); ++x) {
      blend(x, y, color, opacity);
    }
  }
}

void Canvas::outline(const Rectangle& area, Color color) {
  const auto [left, top, right, bottom] = area;
  const int line = std::max(2, letter_height_ / 7);
  fill({left, top, right, top + line}, color);
  fill({left, bottom - line, right, bottom}, color);
  fill({left, top, left + line, bottom}, color);
  fill({right - line, top, right, bottom}, color);
}

int Canvas::tag_width(const std::string& words) const {
  const float scale = stbtt_ScaleForPixelHeight(font(), static_cast<float>(letter_height_));
  int width = letter_height_ / 2;
  for (const char32_t letter : letters_of(words)) width += advance_of(letter, scale);
  return width;
}

void Canvas::tag(int left, int top, const std::string& words, Color background) {
  fill({left, top, left + tag_width(words), top + tag_height()}, background);
  const int brightness = (299 * background[0] + 587 * background[1] + 114 * background[2]) / 1000;
  const Color ink = brightness > 135 ? Color{0, 0, 0} : Color{255, 255, 255};
  const float scale = stbtt_ScaleForPixelHeight(font(), static_cast<float>(letter_height_));
  const int baseline = top + tag_height() * 3 / 4;
  int pen = left + letter_height_ / 4;
  for (const char32_t letter : letters_of(words)) {
    int width = 0, height = 0, x = 0, y = 0;
    unsigned char* coverage = stbtt_GetCodepointBitmap(
        font(), scale, scale, static_cast<int>(letter), &width, &height, &x, &y);
    for (int i = 0; coverage != nullptr && i < width * height; ++i) {
      blend(pen + x + i % width, baseline + y + i / width, ink, coverage[i] / 255.0F);
    }
    stbtt_FreeBitmap(coverage, nullptr);
    pen += advance_of(letter, scale);
  }
}

}  // namespace tercel
