#pragma once

// Picture files in memory. Every decoder gives 8-bit RGB, drops transparency, and ignores colour
// profiles and gamma, as the libraries that models are trained with do.

#include <cstdint>
#include <span>
#include <vector>

#include "tercel/image.h"

namespace tercel::codecs {

using Bytes = std::span<const std::uint8_t>;

Image decode_jpeg(Bytes file);
Image decode_png(Bytes file);

/// BMP, GIF, TGA and PNM.
Image decode_other(Bytes file);

std::vector<std::uint8_t> encode_jpeg(const Image& image);
std::vector<std::uint8_t> encode_png(const Image& image);

/// `image` turned as an EXIF block says. The block starts at its TIFF header, and may be empty.
Image upright(Image image, Bytes exif);

}  // namespace tercel::codecs
