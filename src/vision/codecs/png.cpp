#include <png.h>

#include <algorithm>
#include <csetjmp>
#include <cstring>
#include <string>

#include "base/error.h"
#include "base/index.h"
#include "vision/codecs/codecs.h"

namespace tercel::codecs {
namespace {

/// libpng's simple interface would apply gamma, so this uses the full one, which jumps on errors.
struct PngReader {
  Bytes rest;
  std::string reason;
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, escape, ignore);
  png_infop info = png_create_info_struct(png);

  explicit PngReader(Bytes file) : rest(file) {
    if (info == nullptr) throw std::bad_alloc();
    png_set_read_fn(png, this, read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  /// `calls` must own nothing that has a destructor.
  void guard(const auto& calls) {
    if (setjmp(png_jmpbuf(png)) != 0) fail("the PNG is damaged ({})", reason);
    calls();
  }

  static void escape(png_structp state, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(state))->reason = message;
    png_longjmp(state, 1);
  }

  static void ignore(png_structp /*state*/, png_const_charp /*warning*/) {}

  static void read(png_structp state, png_bytep to, std::size_t count) {
    Bytes& bytes = static_cast<PngReader*>(png_get_io_ptr(state))->rest;
    if (count > bytes.size()) png_error(state, "it is cut short");
    std::memcpy(to, bytes.data(), count);
    bytes = bytes.subspan(count);
  }
};

}  // namespace

Image decode_png(Bytes file) {
  PngReader reader(file);
  png_structp png = reader.png;
  reader.guard([&] {
    // Nothing needs these chunks, and a small file of them can inflate to gigabytes.
    constexpr png_byte unused[] = "iCCP\0iTXt\0zTXt";
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, unused, 3);
    png_read_info(png, reader.info);
  });

  Image image(static_cast<int>(png_get_image_width(png, reader.info)),
              static_cast<int>(png_get_image_height(png, reader.info)));
  png_uint_32 exif_size = 0;
  png_bytep exif = nullptr;
  reader.guard([&] {
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, reader.info);
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < image.height(); ++y) png_read_row(png, image.row(y), nullptr);
    }
    png_read_end(png, reader.info);
    png_get_eXIf_1(png, reader.info, &exif_size, &exif);
  });
  return upright(std::move(image), {exif, exif_size});
}

std::vector<std::uint8_t> decode_png_numbers(Bytes file, int width, int height) {
  PngReader reader(file);
  png_structp png = reader.png;
  int passes = 0;
  reader.guard([&] {
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png, reader.info);
    png_set_packing(png);
    png_set_strip_alpha(png);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, reader.info);
  });
  const Index columns = png_get_image_width(png, reader.info);
  const Index rows = png_get_image_height(png, reader.info);
  if (columns != width || rows != height) {
    fail("it is {}x{}, but its picture is {}x{}", columns, rows, width, height);
  }
  constexpr const char* advice = "save each pixel's class in 8 bits, as a grey or by a palette";
  if (png_get_bit_depth(png, reader.info) != 8) fail("it has 16 bits; {}", advice);
  const Index channels = png_get_channels(png, reader.info);
  std::vector<std::uint8_t> numbers(rows * columns * channels);
  reader.guard([&] {
    for (Index y = 0; y < passes * rows; ++y)
      png_read_row(png, &numbers[y % rows * columns * channels], nullptr);
  });
  for (Index i = 0; i < rows * columns; ++i) {
    const std::span pixel(&numbers[i * channels], channels);
    if (std::ranges::count(pixel, pixel.front()) != channels) fail("it is in colours; {}", advice);
    numbers[i] = pixel.front();
  }
  numbers.resize(rows * columns);
  return numbers;
}

std::vector<std::uint8_t> encode_png(const Image& image, Bytes alpha) {
  std::vector<std::uint8_t> rgba(4 * alpha.size());
  for (std::size_t i = 0; i < alpha.size(); ++i) {
    std::memcpy(&rgba[4 * i], image.row(0) + 3 * i, 3);
    rgba[4 * i + 3] = alpha[i];
  }
  const std::uint8_t* pixels = alpha.empty() ? image.row(0) : rgba.data();
  png_image header{.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(image.width()),
                   .height = static_cast<png_uint_32>(image.height()),
                   .format = alpha.empty() ? PNG_FORMAT_RGB : PNG_FORMAT_RGBA,
                   .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::vector<std::uint8_t> bytes(size);
  if (png_image_write_to_memory(&header, bytes.data(), &size, 0, pixels, 0, nullptr) == 0) {
    fail("cannot encode the PNG ({})", header.message);
  }
  bytes.resize(size);
  return marked(std::move(bytes));
}

}  // namespace tercel::codecs
