#include "cpu/pictures.h"

#include <algorithm>
#include <cstring>

#include "cpu/micro/microkernels.h"

namespace tercel::cpu {
namespace {

constexpr Index rows_per_task = 16;

/// The pixel under each tap, as a word with red in its lowest byte.
void pick_rgb(const ImageView& image, Index row, std::span<const Tap> taps, std::uint32_t* left,
              std::uint32_t* right) {
  const std::uint8_t* line = image.pixels + row * image.row_bytes;
  const Index last = image.width - 1;
  // A whole word at the last pixel would reach past the picture.
  std::uint32_t last_pixel = 0;
  std::memcpy(&last_pixel, line + 3 * last, 3);
  const auto pixel_at = [=](Index x) {
    if (x == last) [[unlikely]]
      return last_pixel;
    std::uint32_t word = 0;
    std::memcpy(&word, line + 3 * x, sizeof(word));
    return word;
  };
  for (const Tap& tap : taps) {
    *left++ = pixel_at(tap.first);
    *right++ = pixel_at(tap.second);
  }
}

/// A row as words of Y, U and V.
template <bool Interleaved>
void pack_yuv(const ImageView& image, Index row, std::uint32_t* __restrict words) {
  const std::uint8_t* luma = image.pixels + row * image.row_bytes;
  const std::uint8_t* u = image.chroma.u + chroma_offset(image.chroma, 0, row);
  const std::uint8_t* v = image.chroma.v + chroma_offset(image.chroma, 0, row);
  // Interleaved, both are read through one pointer, so that the compiler sees whole vectors.
  const std::uint8_t* first = Interleaved ? std::min(u, v) : u;
  const int first_shift = first == u ? 8 : 16;
  const auto tint = [=](Index pair) {
    if (!Interleaved) return u[pair] << 8 | v[pair] << 16;
    return first[2 * pair] << first_shift | first[2 * pair + 1] << (24 - first_shift);
  };
  const Index pairs = image.width / 2;
  for (Index pair = 0; pair < pairs; ++pair) {
    words[2 * pair] = luma[2 * pair] | tint(pair);
    words[2 * pair + 1] = luma[2 * pair + 1] | tint(pair);
  }
  if (image.width % 2 != 0) words[2 * pairs] = luma[2 * pairs] | tint(pairs);
}

/// As `pick_rgb`. Packing the whole row first is quicker than three loads for each pixel.
void pick_yuv(const ImageView& image, Index row, std::span<const Tap> taps, std::uint32_t* left,
              std::uint32_t* right, std::uint32_t* words) {
  image.chroma.interleaved ? pack_yuv<true>(image, row, words) : pack_yuv<false>(image, row, words);
  for (const Tap& tap : taps) {
    *left++ = words[tap.first];
    *right++ = words[tap.second];
  }
}

}  // namespace

PictureInput::PictureInput(const PictureBatch& batch, const Microkernels& micro, ThreadPool& pool)
    : micro_(micro), pool_(pool), input_({DType::f32, {batch.size()}}) {
  const std::size_t width = batch.format.width;
  lines_.assign(pool.threads(), {std::vector<std::uint32_t>(4 * width + micro.lanes),
                                 std::vector<float>(width), std::vector<float>(3 * width)});
}

std::byte* PictureInput::fill(const PictureBatch& batch) {
  const PictureFormat& format = batch.format;
  float* const input = input_.mutable_values<float>().data();
  for (const Picture& picture : batch.pictures) {
    const std::size_t width = picture.image.is_yuv() ? picture.image.width : 0;
    for (Lines& lines : lines_) lines.packed.resize(std::max(lines.packed.size(), width));
  }
  const Index bands = ceil_div(format.height, rows_per_task);
  pool_.for_each(std::ssize(batch.pictures) * bands, [&](Index task, int thread) {
    const Index first = task % bands * rows_per_task;
    fill_rows(batch.pictures[task / bands], format, first,
              std::min<Index>(first + rows_per_task, format.height),
              input + task / bands * format.size(), lines_[thread]);
  });
  return input_.mutable_bytes().data();
}

void PictureInput::fill_rows(const Picture& picture, const PictureFormat& format, Index first,
                             Index last, float* start, Lines& lines) const {
  const Index width = format.width;
  const auto is_covered = [](const Tap& tap) { return tap.first >= 0; };
  const auto leftmost = std::ranges::find_if(picture.columns, is_covered);
  const std::span<const Tap> covered(leftmost,
                                     std::find_if_not(leftmost, picture.columns.end(), is_covered));
  const Index indent = leftmost - picture.columns.begin();
  std::ranges::transform(covered, lines.across.begin(), &Tap::fraction);
  const Rows<std::uint32_t> picked{lines.pixels.data(), width};
  const ImageView& image = picture.image;
  const auto pick = [&](Index row, std::uint32_t* left, std::uint32_t* right) {
    if (!image.is_yuv()) return pick_rgb(image, row, covered, left, right);
    pick_yuv(image, row, covered, left, right, lines.packed.data());
  };
  const YuvToRgb conversion = yuv_to_rgb(image.chroma);

  for (Index y = first; y < last; ++y) {
    const Tap& row = picture.rows[y];
    const Index count = is_covered(row) ? std::ssize(covered) : 0;
    float* const output = start + y * width * format.pixel_stride();
    const Rows<float> planes = format.channels_last ? Rows<float>{lines.planes.data(), width}
                                                    : Rows<float>{output, format.channel_stride()};
    for (int c = 0; c < format.channels; ++c) {
      const float margin = format.value(c, format.margin, format.margin, format.margin);
      std::fill(planes[c], planes[c] + indent, margin);
      std::fill(planes[c] + indent + count, planes[c] + width, margin);
    }
    if (count > 0) {
      pick(row.first, picked[0], picked[1]);
      if (row.fraction != 0) pick(row.second, picked[2], picked[3]);
      micro_.picture_row({.left = {picked[0], 2 * width},
                          .right = {picked[1], 2 * width},
                          .across = lines.across.data(),
                          .down = row.fraction,
                          .count = count,
                          .channels = {planes.data + indent, planes.stride},
                          .yuv = image.is_yuv() ? &conversion : nullptr},
                         format);
    }
    if (format.channels_last) {
      micro_.copy({planes.data, 1, width}, {output, format.channels}, {width, format.channels});
    }
  }
}

}  // namespace tercel::cpu
