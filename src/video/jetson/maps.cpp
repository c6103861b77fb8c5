// Classes and depths in colour.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/strings.h"
#include "video/jetson/views.h"
#include "vision/colormap.h"
#include "vision/overlays.h"

namespace tercel::video {
namespace {

/// The bits of the number go round the three channels, from their highest bits down.
Color voc_color(int number) {
  Color color{};
  for (int bit = 0; bit < 24; ++bit) color[bit % 3] |= (number >> bit & 1) << (7 - bit / 3);
  return color;
}

}  // namespace

std::vector<ClassColor> read_class_colors(const std::filesystem::path& file) {
  return in_context(file.string(), [&] {
    std::vector<ClassColor> colors;
    for (const std::string& line : read_lines(file)) {
      const auto numbers = parse_numbers<std::uint8_t>(line);
      if (numbers.empty()) continue;
      if (numbers.size() < 3) fail("expected R G B from 0 to 255, found '{:.40}'", line);
      colors.push_back({{numbers[0], numbers[1], numbers[2]}});
      if (numbers.size() > 3) colors.back().alpha = numbers[3];
    }
    return colors;
  });
}

std::vector<ClassColor> colors_for(std::span<const std::string> labels,
                                   std::vector<ClassColor> given) {
  constexpr std::size_t least = 256;  // A model that gives classes does not tell how many it has.
  for (std::size_t i = given.size(); i < std::max(labels.size(), least); ++i) {
    const bool is_clear = i < labels.size() && is_background(labels[i]);
    given.push_back(is_clear ? ClassColor{{}, 0} : ClassColor{voc_color(static_cast<int>(i) + 1)});
  }
  return given;
}

void paint_classes(Image& image, const Patch<float>& classes, std::span<const ClassColor> colors,
                   std::optional<int> alpha) {
  for (int y = 0; y < image.height(); ++y) {
    std::uint8_t* pixel = image.row(y);
    for (int x = 0; x < image.width(); ++x, pixel += 3) {
      const float class_id = classes.at(x, y);
      if (!(class_id >= 0 && class_id < static_cast<float>(colors.size()))) continue;
      const ClassColor& own = colors[static_cast<std::size_t>(class_id)];
      const int share = alpha ? own.alpha.value_or(*alpha) : 255;
      for (int c = 0; c < 3; ++c) {
        pixel[c] = (own.color[c] * share + pixel[c] * (255 - share) + 127) / 255;
      }
    }
  }
}

void check_colormap(std::string_view name) { Colormap::named(name); }

Image depth_picture(const Patch<float>& depth, std::string_view colormap) {
  constexpr int bins = 256;
  Image image(depth.width, depth.height);
  const auto range = std::ranges::minmax(depth.values);
  const auto bin_of = [&](float value) {
    const float share = (value - range.min) / (range.max - range.min);
    return share > 0 ? static_cast<int>(std::min(share, 1.0F) * (bins - 1)) : 0;
  };
  std::array<Index, bins> counts{};
  for (const float value : depth.values) ++counts[bin_of(value)];
  std::partial_sum(counts.begin(), counts.end(), counts.begin());

  const Colormap ramp = Colormap::named(colormap);
  std::array<Color, bins> colors{};
  std::ranges::transform(counts, colors.begin(), [&](Index so_far) {
    return ramp.at(static_cast<float>(so_far) / static_cast<float>(counts.back()));
  });
  std::uint8_t* pixel = image.row(0);
  for (const float value : depth.values)
    pixel = std::ranges::copy(colors[bin_of(value)], pixel).out;
  return image;
}

}  // namespace tercel::video
