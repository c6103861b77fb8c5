#include "video/sources/containers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <utility>

#include "base/strings.h"

namespace tercel::video {
namespace {

/// Passes over the table of colours that a GIF's byte of flags announces, if it does.
void skip_palette(std::istream& gif, int flags) {
  if ((flags & 0x80) != 0) gif.ignore(6 << (flags & 7));
}

/// One of Matroska's nested records.
struct EbmlElement {
  std::uint64_t id = 0;
  std::string_view body;  ///< Cut short where the bytes end.
};

std::uint64_t big_endian_number(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const unsigned char byte : bytes) number = number << 8 | byte;
  return number;
}

/// Ids and sizes state their own length, by the place of their first set bit.
std::string_view take_varying(std::string_view& rest) {
  if (rest.empty()) return {};
  const std::string_view bytes =
      rest.substr(0, std::countl_zero(static_cast<unsigned char>(rest.front() | 1)) + 1);
  rest.remove_prefix(bytes.size());
  return bytes;
}

EbmlElement take_element(std::string_view& rest) {
  const std::uint64_t id = big_endian_number(take_varying(rest));
  const std::string_view size = take_varying(rest);
  const std::string_view body =
      rest.substr(0, big_endian_number(size) & ((std::uint64_t{1} << 7 * size.size()) - 1));
  rest.remove_prefix(body.size());
  return {id, body};
}

/// The bodies of all elements that lie on this path of ids.
std::vector<std::string_view> bodies_at(std::string_view bytes,
                                        std::initializer_list<std::uint64_t> path) {
  std::vector<std::string_view> bodies{bytes};
  for (const std::uint64_t id : path) {
    for (std::string_view rest : std::exchange(bodies, {})) {
      while (!rest.empty()) {
        if (const EbmlElement it = take_element(rest); it.id == id) bodies.push_back(it.body);
      }
    }
  }
  return bodies;
}

std::string_view first_body(std::string_view bytes, std::uint64_t id) {
  const std::vector<std::string_view> bodies = bodies_at(bytes, {id});
  return bodies.empty() ? std::string_view() : bodies.front();
}

double ebml_float(std::string_view bytes) {
  const std::uint64_t bits = big_endian_number(bytes);
  return bytes.size() == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                           : std::bit_cast<double>(bits);
}

/// A mirror from left to right comes first.
std::string flip_for(double clockwise_degrees, bool is_mirrored) {
  constexpr std::array turned{"", "clockwise", "rotate-180", "counterclockwise"};
  constexpr std::array mirrored{"horizontal", "upper-right-diagonal", "vertical",
                                "upper-left-diagonal"};
  if (!(std::abs(clockwise_degrees) <= 360)) return "";
  return (is_mirrored ? mirrored : turned)[std::lround(clockwise_degrees / 90) & 3];
}

}  // namespace

bool is_animated_gif(const std::filesystem::path& file) {
  if (std::error_code missing; !is_regular_file(file, missing)) return false;
  std::ifstream gif(file, std::ios::binary);
  std::array<char, 13> header{};
  gif.read(header.data(), header.size());
  if (std::string_view(header.data(), 4) != "GIF8") return false;
  skip_palette(gif, header[10]);
  constexpr int extension = '!', picture = ',';
  int pictures = 0;
  for (int block = gif.get(); block == extension || block == picture; block = gif.get()) {
    if (block == picture) {
      if (++pictures > 1) return true;
      skip_palette(gif, gif.ignore(8).get());
    }
    gif.ignore(1);  // An extension's kind, or the size of a picture's codes.
    for (int size = 0; (size = gif.get()) > 0;) gif.ignore(size);
  }
  return false;
}

std::string matroska_flip(const std::filesystem::path& file) {
  constexpr std::uint64_t segment = 0x18538067, tracks = 0x1654AE6B, track = 0xAE, video = 0xE0,
                          projection = 0x7670, projection_type = 0x7671, yaw = 0x7673,
                          roll = 0x7675, tags = 0x1254C367, tag = 0x7373, simple_tag = 0x67C8,
                          tag_name = 0x45A3, tag_string = 0x4487;
  if (std::error_code missing; !is_regular_file(file, missing)) return "";
  std::string start(1 << 18, '\0');  // Both come before the frames.
  start.resize(
      std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start)).gcount());
  if (!start.starts_with("\x1A\x45\xDF\xA3")) return "";

  for (const std::string_view it : bodies_at(start, {segment, tracks, track, video, projection})) {
    const bool is_flat = big_endian_number(first_body(it, projection_type)) == 0;
    const bool is_mirrored = std::abs(ebml_float(first_body(it, yaw))) == 180;
    if (is_flat) return flip_for(-ebml_float(first_body(it, roll)), is_mirrored);
  }
  for (const std::string_view it : bodies_at(start, {segment, tags, tag, simple_tag})) {
    const std::string_view digits = first_body(it, tag_string);
    int degrees = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), degrees);
    if (lowercase(first_body(it, tag_name)) == "rotate") return flip_for(degrees, false);
  }
  return "";
}

}  // namespace tercel::video
