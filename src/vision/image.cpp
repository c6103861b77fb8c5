#include "tercel/image.h"

#include <ostream>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "base/strings.h"
#include "vision/codecs/codecs.h"

namespace tercel {

Image::Image(int width, int height) : width_(width), height_(height) {
  constexpr Index max_megapixels = 250;
  if (width < 1 || height < 1 || Index{width} * height > max_megapixels * 1000'000) {
    fail("a picture of {}x{} is empty or past the limit of {} megapixels", width, height,
         max_megapixels);
  }
  pixels_.resize(row_bytes() * height);
}

Image Image::load(const std::filesystem::path& path) {
  return in_context(path.string(), [&] {
    const auto file = MappedFile::open(path);
    const std::string_view contents = file->chars();
    const codecs::Bytes bytes(reinterpret_cast<const std::uint8_t*>(contents.data()),
                              contents.size());
    if (contents.empty()) fail("the file is empty");
    if (contents.starts_with("\xFF\xD8")) return codecs::decode_jpeg(bytes);
    if (contents.starts_with("\x89PNG")) return codecs::decode_png(bytes);
    return codecs::decode_other(bytes);
  });
}

void Image::save(const std::filesystem::path& path) const {
  const std::string extension = lowercase(path.extension().string());
  const std::vector<std::uint8_t> bytes = in_context(path.string(), [&] {
    if (extension == ".png") return codecs::encode_png(*this);
    if (extension == ".jpg" || extension == ".jpeg") return codecs::encode_jpeg(*this);
    fail("pictures are written as .jpg or .png; end the name in one of those");
  });
  write_atomically(path, [&](std::ostream& out) {
    out.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  });
}

}  // namespace tercel
