#include <stb/stb_image.h>

#include <algorithm>
#include <climits>
#include <memory>

#include "base/error.h"
#include "vision/codecs/codecs.h"

namespace tercel::codecs {
namespace {

/// stb makes up whatever a file lacks, so this feeds it the bytes and notes when they run out.
struct StbInput {
  Bytes rest;
  const char* buffer = nullptr;  ///< stb's own. It may ask for more to fill that than it needs.
  bool is_cut_short = false;

  static int read(void* self, char* to, int wanted) {
    StbInput& input = *static_cast<StbInput*>(self);
    if (input.buffer == nullptr) input.buffer = to;
    const int count = static_cast<int>(std::min<std::size_t>(wanted, input.rest.size()));
    input.is_cut_short |= count < (to == input.buffer ? 1 : wanted);
    std::copy_n(input.rest.begin(), count, to);
    skip(self, count);
    return count;
  }

  static void skip(void* self, int count) {
    Bytes& bytes = static_cast<StbInput*>(self)->rest;
    bytes = bytes.subspan(std::min<std::size_t>(count, bytes.size()));
  }

  static int has_ended(void* self) { return static_cast<StbInput*>(self)->rest.empty() ? 1 : 0; }
};

/// stb has more decoders, some of which hang or crash on a damaged file. TGA has no signature, but
/// the second byte of all those is larger.
bool is_bmp_gif_or_tga(Bytes file) {
  const std::string_view start(reinterpret_cast<const char*>(file.data()), file.size());
  return start.starts_with("BM") || start.starts_with("GIF8") || (file.size() > 1 && file[1] <= 1);
}

}  // namespace

Image decode_other(Bytes file) {
  const int size = static_cast<int>(std::min<std::size_t>(file.size(), INT_MAX));
  int width = 0;
  int height = 0;
  if (!is_bmp_gif_or_tga(file) ||
      stbi_info_from_memory(file.data(), size, &width, &height, nullptr) == 0) {
    fail(
        "it is not a JPEG, PNG, WebP, TIFF, HEIC, AVIF, BMP, GIF, TGA or PNM picture; convert it "
        "to one of those");
  }
  // A BMP that is stored from the top has a negative height.
  Image image(width, std::abs(std::max(height, -INT_MAX)));

  StbInput input{file};
  const stbi_io_callbacks callbacks{StbInput::read, StbInput::skip, StbInput::has_ended};
  std::unique_ptr<stbi_uc, void (*)(void*)> pixels(nullptr, stbi_image_free);
  // It has a copy with alpha and one without, and for a GIF a background too.
  with_memory_for(image, file[0] == 'G' ? 12 : 7, [&] {
    pixels.reset(stbi_load_from_callbacks(&callbacks, &input, &width, &height, nullptr, 3));
    const char* reason = pixels ? nullptr : stbi_failure_reason();
    if (reason != nullptr && reason == std::string_view("outofmem")) throw std::bad_alloc();
  });
  if (input.is_cut_short) fail("the picture is cut short");
  if (!pixels || width != image.width() || height != image.height()) fail("the picture is damaged");
  std::copy_n(pixels.get(), std::size_t{3} * width * height, image.row(0));
  return image;
}

}  // namespace tercel::codecs
