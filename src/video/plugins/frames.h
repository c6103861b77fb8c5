#pragma once

#include <gst/video/video.h>

#include "tercel/image.h"

namespace tercel::video {

inline ColorMatrix matrix_of(const GstVideoColorimetry& colorimetry) {
  switch (colorimetry.matrix) {
    case GST_VIDEO_COLOR_MATRIX_BT709:
    case GST_VIDEO_COLOR_MATRIX_SMPTE240M: return ColorMatrix::bt709;
    case GST_VIDEO_COLOR_MATRIX_BT2020: return ColorMatrix::bt2020;
    default: return ColorMatrix::bt601;
  }
}

/// A mapped frame of NV12, I420 or RGB.
inline ImageView view_of(const GstVideoFrame& frame) {
  const auto start = [&](int component) -> const std::uint8_t* {
    return GST_VIDEO_FRAME_COMP_DATA(&frame, component);
  };
  const auto stride = [&](int component) -> std::size_t {
    return GST_VIDEO_FRAME_COMP_STRIDE(&frame, component);
  };
  ImageView view{start(0), frame.info.width, frame.info.height, stride(0)};
  if (GST_VIDEO_INFO_IS_YUV(&frame.info)) {
    view.chroma = {.u = start(1),
                   .v = start(2),
                   .row_bytes = stride(1),
                   .interleaved = GST_VIDEO_FRAME_N_PLANES(&frame) == 2,
                   .matrix = matrix_of(frame.info.colorimetry),
                   .full_range = frame.info.colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255};
  }
  return view;
}

}  // namespace tercel::video
