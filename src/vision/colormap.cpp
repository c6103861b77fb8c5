#include "vision/colormap.h"

#include <algorithm>
#include <cmath>

#include "base/strings.h"

namespace tercel {
namespace {

struct NamedStops {
  std::string_view names;
  decltype(Colormap::stops) stops;
};

/// Matplotlib's. Parula is MathWorks' own, so the one that is most like it stands in.
constexpr auto named_stops = std::to_array<NamedStops>({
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

}  // namespace

Colormap Colormap::named(std::string_view given) {
  std::string name = lowercase(given);
  const bool is_inverted = name.ends_with("-inverted") || name.ends_with("_inverted");
  if (is_inverted) name.resize(name.find_last_of("-_"));
  for (const NamedStops& known : named_stops) {
    if (name.empty() || !is_listed(name, known.names)) continue;
    Colormap colormap{known.stops};
    if (is_inverted) std::ranges::reverse(colormap.stops);
    return colormap;
  }
  fail("'{}' is not inferno, magma, parula, plasma, turbo or viridis, with or without -inverted",
       given);
}

Color Colormap::at(float share) const {
  const int stop = std::min(static_cast<int>(share * 16), 15);
  Color color;
  for (int c = 0; c < 3; ++c) {
    const auto level = [&](int i) { return static_cast<float>(stops[i] >> (16 - 8 * c) & 0xFF); };
    color[c] =
        std::lround(std::lerp(level(stop), level(stop + 1), share * 16 - static_cast<float>(stop)));
  }
  return color;
}

}  // namespace tercel
