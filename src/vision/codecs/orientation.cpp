#include <libexif/exif-data.h>

#include <cstring>
#include <memory>

#include "vision/codecs/codecs.h"

namespace tercel::codecs {
namespace {

/// From 1, which is upright and stands in for a missing or broken tag, to 8.
int orientation_in(Bytes exif) {
  if (exif.empty()) return 1;
  std::vector<std::uint8_t> tagged{'E', 'x', 'i', 'f', 0, 0};
  tagged.resize(tagged.size() + exif.size());
  std::memcpy(&tagged[tagged.size() - exif.size()], exif.data(), exif.size());
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(tagged.data(), tagged.size()), exif_data_unref);
  if (!data) return 1;
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int value = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return value >= 1 && value <= 8 ? value : 1;
}

}  // namespace

Image upright(Image image, Bytes exif) { return upright(std::move(image), orientation_in(exif)); }

Image upright(Image image, int orientation) {
  if (orientation <= 1 || orientation > 8) return image;
  const bool swaps_axes = orientation >= 5;
  const bool mirrors = orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
  const bool flips = orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;

  Image turned =
      swaps_axes ? Image(image.height(), image.width()) : Image(image.width(), image.height());
  for (int y = 0; y < turned.height(); ++y) {
    const int v = flips ? turned.height() - 1 - y : y;
    for (int x = 0; x < turned.width(); ++x) {
      const int u = mirrors ? turned.width() - 1 - x : x;
      const std::uint8_t* pixel = swaps_axes ? image.row(u) + 3 * v : image.row(v) + 3 * u;
      std::memcpy(turned.row(y) + 3 * x, pixel, 3);
    }
  }
  return turned;
}

}  // namespace tercel::codecs
