#include "vision/canvas.h"

#include <stb/stb_truetype.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "runtime/pictures.h"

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
  return std::filesystem::path(printable(words)).u32string();
}

int advance_of(char32_t letter, float scale) {
  int advance = 0;
  stbtt_GetCodepointHMetrics(font(), static_cast<int>(letter), &advance, nullptr);
  return static_cast<int>(std::lround(static_cast<float>(advance) * scale));
}

}  // namespace

Canvas::Canvas(Image& image) : Canvas(static_cast<ImageView>(image)) {}

Canvas::Canvas(const ImageView& image)
    : image_(image), letter_height_(std::max(13, (image.width + image.height) / 70)) {}

Color Canvas::native(Color color) const {
  if (!image_.is_yuv()) return color;
  // Red does not depend on U, nor blue on V, which makes the conversion easy to undo.
  const auto [weights, offsets] = yuv_to_rgb(image_.chroma);
  const float red = color[0] - offsets[0], green = color[1] - offsets[1],
              blue = color[2] - offsets[2];
  const float by_blue = weights[1][1] / weights[2][1];
  const float by_red = weights[1][2] / weights[0][2];
  const float grey = (green - by_blue * blue - by_red * red) / (1 - by_blue - by_red);
  const auto byte = [](float value) {
    return static_cast<std::uint8_t>(std::clamp(std::lround(value), 0L, 255L));
  };
  return {byte(grey / weights[0][0]), byte((blue - grey) / weights[2][1]),
          byte((red - grey) / weights[0][2])};
}

void Canvas::blend(int x, int y, Color color, float opacity) {
  if (x < 0 || y < 0 || x >= width() || y >= height()) return;
  const auto mix = [&](const std::uint8_t& byte, int c) {
    const_cast<std::uint8_t&>(byte) +=
        static_cast<int>(opacity * static_cast<float>(color[c] - byte));
  };
  const std::uint8_t* row = image_.pixels + y * image_.row_bytes;
  if (!image_.is_yuv()) {
    for (int c = 0; c < 3; ++c) mix(row[3 * x + c], c);
    return;
  }
  mix(row[x], 0);
  if (x % 2 != 0 || y % 2 != 0) return;
  mix(image_.chroma.u[chroma_offset(image_.chroma, x, y)], 1);
  mix(image_.chroma.v[chroma_offset(image_.chroma, x, y)], 2);
}

void Canvas::fill(const Rectangle& area, Color color, float opacity) {
  color = native(color);
  for (int y = std::max(area.top, 0); y < std::min(area.bottom, height()); ++y) {
    for (int x = std::max(area.left, 0); x < std::min(area.right, width()); ++x) {
      blend(x, y, color, opacity);
    }
  }
}

void Canvas::outline(const Rectangle& area, Color color) {
  const auto [left, top, right, bottom] = area;
  const int line = line_width();
  fill({left, top, right, top + line}, color);
  fill({left, bottom - line, right, bottom}, color);
  fill({left, top, left + line, bottom}, color);
  fill({right - line, top, right, bottom}, color);
}

void Canvas::line(Point from, Point to, float thickness, Color color) {
  if (!std::isfinite(from.x + from.y + to.x + to.y)) return;
  color = native(color);
  const float reach = thickness / 2 + 0.5F;
  const float across = to.x - from.x;
  const float down = to.y - from.y;
  const float squared = std::max(across * across + down * down, 1e-6F);
  const auto pixel = [](float position, int size) {
    return static_cast<int>(std::clamp(position, 0.0F, static_cast<float>(size)));
  };
  const int bottom = pixel(std::max(from.y, to.y) + reach + 1, height());
  for (int y = pixel(std::min(from.y, to.y) - reach, height()); y < bottom; ++y) {
    const float dy = static_cast<float>(y) + 0.5F - from.y;
    // Only the stretch of the line that is within reach of this row can touch it.
    const auto x_at = [&](float offset, float if_level) {
      return from.x + across * (std::abs(down) < 1 ? if_level
                                                   : std::clamp((dy + offset) / down, 0.0F, 1.0F));
    };
    const auto [left, right] = std::minmax({x_at(-reach, 0), x_at(reach, 1)});
    for (int x = pixel(left - reach, width()); x < pixel(right + reach + 1, width()); ++x) {
      const float dx = static_cast<float>(x) + 0.5F - from.x;
      const float along = std::clamp((dx * across + dy * down) / squared, 0.0F, 1.0F);
      const float cover = reach - std::hypot(dx - along * across, dy - along * down);
      if (cover > 0) blend(x, y, color, std::min(cover, 1.0F));
    }
  }
}

void Canvas::paint(const Patch<std::uint8_t>& values, std::array<Tint, 256> tints) {
  for (Tint& tint : tints) {
    if (tint.opacity > 0) tint.color = native(tint.color);
  }
  const std::uint8_t* value = values.values.data();
  for (int y = values.top; y < values.top + values.height; ++y) {
    for (int x = values.left; x < values.left + values.width; ++x) {
      const auto& [color, opacity] = tints[*value++];
      if (opacity > 0) blend(x, y, color, opacity);
    }
  }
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
  const Color ink = native(brightness > 135 ? Color{0, 0, 0} : Color{255, 255, 255});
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
