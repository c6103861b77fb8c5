#include "cpu/pictures.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/micro/microkernels.h"

namespace tercel::cpu {
namespace {

constexpr Index rows_per_task = 16;

/// Rows are filtered this many at a time, each in a lane of its own. No vector has more lanes.
constexpr Index strip_rows = 16;

/// A pixel as a word with red or luma in its lowest byte.
template <bool IsYuv>
std::uint32_t word_at(const ImageView& image, Index x, Index y) {
  const std::uint8_t* line = image.pixels + y * image.row_bytes;
  if constexpr (IsYuv) {
    const Index offset = chroma_offset(image.chroma, x, y);
    return line[x] | image.chroma.u[offset] << 8 | image.chroma.v[offset] << 16;
  }
  std::uint32_t word = 0;
  // A whole word at the last pixel would reach past the picture.
  x + 1 < image.width ? std::memcpy(&word, line + 3 * x, 4) : std::memcpy(&word, line + 3 * x, 3);
  return word;
}

/// A strip that starts at row `top`, column after column. Rows past the frame's last repeat it.
template <bool IsYuv>
void turn_strip(const ImageView image, Index top, Tap columns, std::uint32_t* __restrict words) {
  std::array<Index, strip_rows> rows{};
  for (Index i = 0; i < strip_rows; ++i) rows[i] = std::min<Index>(top + i, image.height - 1);
  for (Index x = columns.first; x <= columns.last; ++x) {
    for (const Index row : rows) *words++ = word_at<IsYuv>(image, x, row);
  }
}

/// The four pixels around the spot of each in row `y` of a warped picture, and their shares.
template <bool IsYuv>
void pick_warped(const Picture& picture, Index y, Rows<std::uint32_t> picked, Rows<float> shares) {
  const ImageView image = picture.image;
  const Warp warp = picture.warp;
  const bool has_margin = picture.sampling == Sampling::warped;
  for (int x = 0; x < picture.warped_columns; ++x) {
    const Spot spot = warp(static_cast<float>(x) + 0.5F, static_cast<float>(y) + 0.5F);
    const Neighbours columns(spot.x, image.width);
    const Neighbours rows(spot.y, image.height);
    picked[0][x] = word_at<IsYuv>(image, columns.first, rows.first);
    picked[1][x] = word_at<IsYuv>(image, columns.last, rows.first);
    picked[2][x] = word_at<IsYuv>(image, columns.first, rows.last);
    picked[3][x] = word_at<IsYuv>(image, columns.last, rows.last);
    shares[0][x] = columns.share;
    shares[1][x] = rows.share;
    shares[2][x] = has_margin ? columns.inside * rows.inside : 1;
  }
}

/// The pixel under each tap, as a word with red in its lowest byte.
void pick_rgb(const ImageView& image, Index row, std::span<const Tap> taps, std::uint32_t* left,
              std::uint32_t* right) {
  const std::uint8_t* line = image.pixels + row * image.row_bytes;
  // A whole word at the last pixel would reach past the picture. Only the last taps can be there.
  std::size_t inner = taps.size();
  for (; inner > 0 && taps[inner - 1].last + 1 == image.width; --inner) {
    left[inner - 1] = word_at<false>(image, taps[inner - 1].first, row);
    right[inner - 1] = word_at<false>(image, taps[inner - 1].last, row);
  }
  for (const Tap tap : taps.first(inner)) {
    std::memcpy(left++, line + 3 * Index{tap.first}, sizeof(*left));
    std::memcpy(right++, line + 3 * Index{tap.last}, sizeof(*right));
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
    *right++ = words[tap.last];
  }
}

/// The rows of the input that a task fills.
Placement band_of(Index band, const PictureFormat& format) {
  const Index first = band * rows_per_task;
  return {first, std::min(rows_per_task, format.height - first)};
}

/// The frame's rows under a band.
Tap rows_under(const Picture& picture, Placement band) {
  return span_of(std::span(picture.rows.taps).subspan(band.start, band.length));
}

}  // namespace

/// One task: a few rows of one picture.
class PictureInput::Band {
 public:
  Band(const Picture& picture, const PictureFormat& format, const Microkernels& micro, Lines& lines)
      : picture_(picture),
        image_(picture.image),
        format_(format),
        micro_(micro),
        lines_(lines),
        picked_{lines.pixels.data(), format.width},
        shares_{lines.shares.data(), format.width},
        conversion_(yuv_to_rgb(image_.chroma)),
        covered_(picture.is_blank()            ? Placement{}
                 : is_warped(picture.sampling) ? Placement{0, picture.warped_columns}
                                               : picture.columns.covered()) {}

  /// `start` is that of the picture in the input.
  void fill(Placement band, float* start) {
    const Index width = format_.width;
    if (covered_.length > 0) prepare(band);
    for (Index y = band.start; y < band.start + band.length; ++y) {
      float* const output = start + y * width * format_.pixel_stride();
      const Rows<float> planes = format_.channels_last
                                     ? Rows<float>{lines_.planes.data(), width}
                                     : Rows<float>{output, format_.channel_stride()};
      const Index count = covers(y) ? covered_.length : 0;
      for (int c = 0; c < format_.channels; ++c) {
        const float margin =
            format_.value(c, format_.margin[0], format_.margin[1], format_.margin[2]);
        std::fill(planes[c], planes[c] + covered_.start, margin);
        std::fill(planes[c] + covered_.start + count, planes[c] + width, margin);
      }
      if (count > 0) fill_row(y, {planes.data + covered_.start, planes.stride});
      if (format_.channels_last) {
        micro_.copy({planes.data, 1, width}, {output, format_.channels}, {width, format_.channels});
      }
    }
  }

 private:
  bool covers(Index y) const {
    return covered_.length > 0 &&
           (is_warped(picture_.sampling) || !picture_.rows.taps[y].is_margin());
  }

  std::span<const Tap> covered_taps() const {
    return std::span(picture_.columns.taps).subspan(covered_.start, covered_.length);
  }

  /// What all rows of the band share.
  void prepare(Placement band) {
    if (picture_.sampling == Sampling::filtered) {
      std::fill_n(shares_[0], covered_.length, 0.0F);
      narrow(rows_under(picture_, band));
    } else if (is_blended(picture_.sampling)) {
      const int* weights = picture_.columns.weights_of(covered_.start);
      float* across = shares_[0];
      for (Index x = 0; x < covered_.length; ++x) across[x] = share_of_last(weights + 2 * x);
    }
  }

  /// Filters the frame's `rows` to the input's width.
  void narrow(Tap rows) {
    if (rows.is_margin()) return;
    top_ = rows.first;
    const std::span<const Tap> taps = covered_taps();
    const Tap columns = span_of(taps);
    const Rows<std::uint32_t> turned{lines_.packed.data(), strip_rows};
    const Rows<std::uint32_t> narrowed{lines_.narrowed.data(), format_.width};
    for (Index top = rows.first; top <= rows.last; top += strip_rows) {
      (image_.is_yuv() ? turn_strip<true> : turn_strip<false>)(image_, top, columns, turned.data);
      for (Index x = 0; x < covered_.length; ++x) {
        std::array<std::uint32_t, strip_rows> column;
        micro_.filter_pixels({turned[taps[x].first - columns.first], strip_rows},
                             picture_.columns.weights_of(covered_.start + x), column.data(),
                             {taps[x].count(), strip_rows});
        for (Index i = 0; i < strip_rows; ++i) narrowed[top - top_ + i][x] = column[i];
      }
    }
  }

  void fill_row(Index y, Rows<float> channels) {
    PictureRow row{.left = {picked_[0], 2 * picked_.stride},
                   .right = {picked_[1], 2 * picked_.stride},
                   .across = shares_[0],
                   .count = covered_.length,
                   .channels = channels,
                   .yuv = image_.is_yuv() ? &conversion_ : nullptr,
                   .is_coarse = picture_.sampling == Sampling::blended_coarsely};
    if (is_warped(picture_.sampling)) {
      (image_.is_yuv() ? pick_warped<true> : pick_warped<false>)(picture_, y, picked_, shares_);
      row.downs = shares_[1];
      row.insides = shares_[2];
    } else if (const Tap tap = picture_.rows.taps[y]; picture_.sampling == Sampling::filtered) {
      const Rows<const std::uint32_t> narrowed{lines_.narrowed.data(), format_.width};
      micro_.filter_pixels({narrowed[tap.first - top_], narrowed.stride},
                           picture_.rows.weights_of(y), picked_[0], {tap.count(), covered_.length});
      row.right = row.left;
    } else {
      row.down = share_of_last(picture_.rows.weights_of(y));
      pick(tap.first, picked_[0], picked_[1]);
      if (row.down != 0) pick(tap.last, picked_[2], picked_[3]);
    }
    micro_.picture_row(row, format_);
  }

  void pick(Index row, std::uint32_t* left, std::uint32_t* right) const {
    if (!image_.is_yuv()) return pick_rgb(image_, row, covered_taps(), left, right);
    pick_yuv(image_, row, covered_taps(), left, right, lines_.packed.data());
  }

  const Picture& picture_;
  const ImageView& image_;
  const PictureFormat& format_;
  const Microkernels& micro_;
  Lines& lines_;
  Rows<std::uint32_t> picked_;
  Rows<float> shares_;
  YuvToRgb conversion_;
  Placement covered_;  ///< The input's columns that are not margin.
  Index top_ = 0;      ///< The frame's row with which `Lines::narrowed` starts.
};

PictureInput::PictureInput(const PictureBatch& batch, const Microkernels& micro, ThreadPool& pool)
    : micro_(micro), pool_(pool), input_({DType::f32, {batch.size()}}) {
  const std::size_t width = batch.format.width;
  lines_.assign(pool.threads(), {std::vector<std::uint32_t>(4 * width + micro.lanes),
                                 std::vector<float>(3 * width), std::vector<float>(3 * width)});
}

void PictureInput::make_room(const Picture& picture, const PictureFormat& format) {
  std::size_t packed = picture.image.is_yuv() ? picture.image.width : 0;
  std::size_t narrowed = 0;
  if (!picture.is_blank() && picture.sampling == Sampling::filtered) {
    packed = span_of(picture.columns.taps).count() * strip_rows;
    for (Index band = 0; band * rows_per_task < format.height; ++band) {
      const Index rows = round_up(rows_under(picture, band_of(band, format)).count(), strip_rows);
      narrowed = std::max<std::size_t>(narrowed, rows * format.width + micro_.lanes);
    }
  }
  for (Lines& lines : lines_) {
    lines.packed.resize(std::max(lines.packed.size(), packed));
    lines.narrowed.resize(std::max(lines.narrowed.size(), narrowed));
  }
}

std::byte* PictureInput::fill(const PictureBatch& batch) {
  const PictureFormat& format = batch.format;
  float* const input = input_.mutable_values<float>().data();
  for (const Picture& picture : batch.pictures) make_room(picture, format);
  const Index bands = ceil_div(format.height, rows_per_task);
  pool_.for_each(std::ssize(batch.pictures) * bands, [&](Index task, int thread) {
    Band(batch.pictures[task / bands], format, micro_, lines_[thread])
        .fill(band_of(task % bands, format), input + task / bands * format.size());
  });
  return input_.mutable_bytes().data();
}

}  // namespace tercel::cpu
