#include <stb/stb_image.h>

#include <algorithm>
#include <climits>
#include <memory>

#include "base/error.h"
#include "vision/codecs/codecs.h"

namespace tercel::codecs {

Image decode_other(Bytes file) {
  const int size = static_cast<int>(std::min<std::size_t>(file.size(), INT_MAX));
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(file.data(), size, &width, &height, nullptr) == 0) {
    fail("it is not a JPEG, PNG, BMP, GIF, TGA or PNM picture; convert it to one of those");
  }
  Image image(width, std::abs(height));  // A BMP that is stored from the top has a negative height.
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(file.data(), size, &width, &height, nullptr, 3), stbi_image_free);
  if (!pixels || width != image.width() || height != image.height()) fail("the picture is damaged");
  std::copy_n(pixels.get(), std::size_t{3} * width * height, image.row(0));
  return image;
}

}  // namespace tercel::codecs
