// The mark by which tercel knows the pictures that it may replace.

#include <zlib.h>

#include "base/file_guard.h"
#include "vision/codecs/codecs.h"

namespace tercel::codecs {
namespace {

std::string big_endian(std::uint32_t number, int bytes) {
  std::string digits;
  while (bytes-- > 0) digits += static_cast<char>(number >> (8 * bytes));
  return digits;
}

std::string jpeg_comment(const std::string& words) {
  return "\xFF\xFE" + big_endian(words.size() + 2, 2) + words;
}

std::string png_comment(const std::string& words) {
  const std::string chunk = std::string("tEXtComment") + '\0' + words;
  const auto checksum = crc32(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
  return big_endian(chunk.size() - 4, 4) + chunk + big_endian(checksum, 4);
}

}  // namespace

std::vector<std::uint8_t> marked(std::vector<std::uint8_t> file) {
  // It follows the header that must come first: JFIF's, or PNG's IHDR.
  constexpr int jfif_end = 20, ihdr_end = 33;
  const bool is_jpeg = file.front() == 0xFF;
  const auto comment_of = is_jpeg ? jpeg_comment : png_comment;
  const std::string comment =
      comment_of(picture_mark(file.size() + comment_of(picture_mark(0)).size()));
  file.insert(file.begin() + (is_jpeg ? jfif_end : ihdr_end), comment.begin(), comment.end());
  return file;
}

}  // namespace tercel::codecs
