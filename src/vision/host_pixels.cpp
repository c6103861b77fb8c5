#include "vision/host_pixels.h"

#include <algorithm>
#include <utility>

#include "cuda/download.h"
#include "runtime/pictures.h"

namespace tercel {

namespace {

void copy_to_host(const ImageView& image, const cuda::FrameRows& rows, std::uint8_t* host) {
  if (image.memory == Memory::device) return cuda::download(image, rows, host);
  for (std::size_t row = 0; row < rows.count; ++row) {
    std::copy_n(rows.first + row * rows.pitch, rows.bytes, host + row * rows.bytes);
  }
}

}  // namespace

HostPixels::HostPixels(const ImageView& image) : view_(image) {
  check_layout(image);
  if (image.memory == Memory::device) make_copy();
}

HostPixels HostPixels::copy_of(const ImageView& image) {
  HostPixels pixels(image);
  if (!pixels.copy_) pixels.make_copy();
  return pixels;
}

void HostPixels::make_copy() {
  const ImageView image = view_;
  const std::size_t width = image.width, height = image.height;
  const std::size_t chroma_width = ceil_div(width, 2), chroma_height = ceil_div(height, 2);
  const std::size_t row_bytes = image.is_yuv() ? width : 3 * width;
  copy_.reset(new std::uint8_t[row_bytes * height +
                               (image.is_yuv() ? 2 * chroma_width * chroma_height : 0)]);
  auto fetch = [&image, next = copy_.get()](const cuda::FrameRows& rows) mutable {
    copy_to_host(image, rows, next);
    return std::exchange(next, next + rows.bytes * rows.count);
  };
  view_ = {fetch({image.pixels, image.row_bytes, row_bytes, height}), image.width, image.height,
           row_bytes, image.chroma};
  if (!image.is_yuv()) return;

  Chroma& chroma = view_.chroma;
  chroma.row_bytes = chroma_width * step_of(chroma);
  const auto fetch_chroma = [&](const std::uint8_t* first) {
    return fetch({first, image.chroma.row_bytes, chroma.row_bytes, chroma_height});
  };
  if (chroma.interleaved) {
    const std::uint8_t* first = std::min(chroma.u, chroma.v);
    const std::uint8_t* pairs = fetch_chroma(first);
    chroma.u = pairs + (chroma.u - first);
    chroma.v = pairs + (chroma.v - first);
  } else {
    chroma.u = fetch_chroma(chroma.u);
    chroma.v = fetch_chroma(chroma.v);
  }
}

}  // namespace tercel
