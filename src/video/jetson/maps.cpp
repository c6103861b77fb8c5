// Classes and depths in colour.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/strings.h"
#include "video/jetson/views.h"
#include "vision/overlays.h"

namespace tercel::video {
namespace {

/// The bits of the number go round the three channels, from their highest bits down.
Color voc_color(int number) {
  Color color{};
  for (int bit = 0; bit < 24; ++bit) color[bit % 3] |= (number >> bit & 1) << (7 - bit / 3);
  return color;
}

struct Colormap {
  std::string_view names;
  std::array<std::uint32_t, 17> stops;  ///< Evenly spaced.
};

/// Matplotlib's. Parula is MathWorks' own, so the one that is most like it stands in.
constexpr auto colormaps = std::to_array<Colormap>({
    {"inferno",
     {0x000004, 0x0b0724, 0x210c4a, 0x3d0965, 0x57106e, 0x71196e, 0x8a226a, 0xa32c61, 0xbc3754,
      0xd04545, 0xe35933, 0xf1711f, 0xf98c0a, 0xfcaa0f, 0xf9c932, 0xf2e865, 0xfcffa4}},
    {"magma",
     {0x000004, 0x0a0822, 0x1d1147, 0x36106b, 0x51127c, 0x6a1c81, 0x832681, 0x9c2e7f, 0xb73779,
      0xcf4070, 0xe55064, 0xf4695c, 0xfb8761, 0xfea571, 0xfec287, 0xfde0a1, 0xfcfdbf}},
    {"plasma",
     {0x0d0887, 0x310597, 0x4c02a1, 0x6600a7, 0x7e03a8, 0x9511a1, 0xaa2395, 0xbc3587, 0xcc4778,
      0xd9586a, 0xe56b5d, 0xf07f4f, 0xf89441, 0xfdab33, 0xfdc328, 0xf9dd25, 0xf0f921}},
    {"turbo",
     {0x30123b, 0x4040a2, 0x466be3, 0x4294ff, 0x28bceb, 0x18ddc2, 0x32f298, 0x6dfe62, 0xa4fc3c,
      0xcbed34, 0xecd13a, 0xfdae35, 0xfb8122, 0xec530f, 0xd23105, 0xac1701, 0x7a0403}},
    {"viridis parula",
     {0x440154, 0x48186a, 0x472d7b, 0x424086, 0x3b528b, 0x33638d, 0x2c728e, 0x26828e, 0x21918c,
      0x1f9f88, 0x27ad81, 0x3dbc74, 0x5cc863, 0x81d34d, 0xaadc32, 0xd5e21a, 0xfde725}},
});

/// From the lowest value to the highest.
std::array<std::uint32_t, 17> stops_of(std::string_view given) {
  std::string name = lowercase(given);
  const bool is_inverted = name.ends_with("-inverted") || name.ends_with("_inverted");
  if (is_inverted) name.resize(name.find_last_of("-_"));
  for (Colormap colormap : colormaps) {
    if (name.empty() || !is_listed(name, colormap.names)) continue;
    if (is_inverted) std::ranges::reverse(colormap.stops);
    return colormap.stops;
  }
  fail("'{}' is not inferno, magma, parula, plasma, turbo or viridis, with or without -inverted",
       given);
}

Color color_at(const std::array<std::uint32_t, 17>& stops, float share) {
  const int stop = std::min(static_cast<int>(share * 16), 15);
  Color color;
  for (int c = 0; c < 3; ++c) {
    const auto level = [&](int i) { return static_cast<float>(stops[i] >> (16 - 8 * c) & 0xFF); };
    color[c] =
        std::lround(std::lerp(level(stop), level(stop + 1), share * 16 - static_cast<float>(stop)));
  }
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

void check_colormap(std::string_view name) { stops_of(name); }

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

  const auto stops = stops_of(colormap);
  std::array<Color, bins> colors{};
  std::ranges::transform(counts, colors.begin(), [&](Index so_far) {
    return color_at(stops, static_cast<float>(so_far) / static_cast<float>(counts.back()));
  });
  std::uint8_t* pixel = image.row(0);
  for (const float value : depth.values)
    pixel = std::ranges::copy(colors[bin_of(value)], pixel).out;
  return image;
}

}  // namespace tercel::video
