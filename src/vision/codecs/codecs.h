#pragma once

// Picture files in memory. Every decoder gives 8-bit RGB, drops transparency, and ignores colour
// profiles and gamma, as the libraries that models are trained with do.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "tercel/image.h"

namespace tercel::codecs {

using Bytes = std::span<const std::uint8_t>;

using Decode = Image (*)(Bytes file);

/// By the file's first bytes. Null if they are no clear sign of a picture, as BMP's and TGA's are
/// not.
Decode decoder_for(Bytes file);

Image decode_jpeg(Bytes file);
Image decode_png(Bytes file);

/// The grey or the place in the palette of each pixel, for a map of a picture of that size.
std::vector<std::uint8_t> decode_png_numbers(Bytes file, int width, int height);

Image decode_webp(Bytes file);

// The libraries for these two are loaded on first use.

/// The first page.
Image decode_tiff(Bytes file);

/// HEIC and AVIF.
Image decode_heif(Bytes file);
bool is_heif(Bytes file);

/// Binary PGM and PPM, of any depth.
Image decode_pnm(Bytes file);

/// BMP, GIF and TGA.
Image decode_other(Bytes file);

std::vector<std::uint8_t> encode_jpeg(const Image& image);

/// `alpha` is empty, or has the opacity of each pixel.
std::vector<std::uint8_t> encode_png(const Image& image, Bytes alpha = {});

/// A JPEG or a PNG file that has just been encoded, with a comment that holds `picture_mark`.
std::vector<std::uint8_t> marked(std::vector<std::uint8_t> file);

/// `image` turned as an EXIF block says. The block starts at its TIFF header, and may be empty.
Image upright(Image image, Bytes exif);

/// The same by the value of its tag.
Image upright(Image image, int orientation);

/// Runs `allocate`, which takes up to `bytes_each` more for each pixel of `image`. Fails, with the
/// amount for the whole picture, if memory cannot hold that.
void with_memory_for(const Image& image, int bytes_each, const std::function<void()>& allocate);

}  // namespace tercel::codecs
