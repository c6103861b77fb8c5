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

/// A copy of `caps`, for the caller to release. A stream may state its range and not its matrix.
/// GStreamer then takes YUV for limited range, and tints grey. Full range comes from JPEG, whose
/// matrix is BT.601's; for limited range, GStreamer assumes what players do.
inline GstCaps* with_whole_colorimetry(const GstCaps* caps) {
  GstCaps* whole = gst_caps_copy(caps);
  GstStructure* fields = gst_caps_get_structure(whole, 0);
  const char* stated = gst_structure_get_string(fields, "colorimetry");
  GstVideoColorimetry colours{};
  GstVideoInfo format;
  if (stated == nullptr || !gst_video_colorimetry_from_string(&colours, stated) ||
      colours.matrix > GST_VIDEO_COLOR_MATRIX_RGB || !gst_video_info_from_caps(&format, caps)) {
    return whole;
  }
  const bool is_full_yuv =
      GST_VIDEO_INFO_IS_YUV(&format) && colours.range == GST_VIDEO_COLOR_RANGE_0_255;
  if (!is_full_yuv && !GST_VIDEO_INFO_IS_GRAY(&format)) return whole;
  colours.matrix = GST_VIDEO_COLOR_MATRIX_BT601;
  if (colours.range == GST_VIDEO_COLOR_RANGE_UNKNOWN) colours.range = GST_VIDEO_COLOR_RANGE_0_255;
  char* name = gst_video_colorimetry_to_string(&colours);
  gst_structure_set(fields, "colorimetry", G_TYPE_STRING, name, nullptr);
  g_free(name);
  return whole;
}

/// False if `caps` are not those of raw video.
inline bool read_format(GstVideoInfo& format, const GstCaps* caps) {
  GstCaps* whole = with_whole_colorimetry(caps);
  const bool is_video = gst_video_info_from_caps(&format, whole) != 0;
  gst_caps_unref(whole);
  return is_video;
}

/// A buffer of NV12, I420, Y444 or RGB, mapped for as long as this lives. The caller keeps the
/// buffer.
class MappedFrame {
 public:
  MappedFrame(GstBuffer* buffer, const GstVideoInfo& format, GstMapFlags access) {
    // Another reference would make the buffer read-only, its metadata included.
    const auto flags = static_cast<GstMapFlags>(int{GST_VIDEO_FRAME_MAP_FLAG_NO_REF} | access);
    is_mapped_ = gst_video_frame_map(&frame_, &format, buffer, flags) != 0;
    if (!is_mapped_ || stride(0) <= 0 || stride(1) <= 0 || stride(1) != stride(2)) return;
    // The buffer's own size, in its GstVideoMeta, may include a decoder's padding.
    image_ = {start(0), format.width, format.height, static_cast<std::size_t>(stride(0))};
    if (!GST_VIDEO_INFO_IS_YUV(&format)) return;
    image_.chroma = {.u = start(1),
                     .v = start(2),
                     .row_bytes = static_cast<std::size_t>(stride(1)),
                     .interleaved = GST_VIDEO_INFO_N_PLANES(&format) == 2,
                     .matrix = matrix_of(format.colorimetry),
                     .full_range = format.colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255};
  }
  MappedFrame(const MappedFrame&) = delete;
  MappedFrame& operator=(const MappedFrame&) = delete;
  ~MappedFrame() {
    if (is_mapped_) gst_video_frame_unmap(&frame_);
  }

  /// Without pixels if the buffer is `unreadable`.
  const ImageView& image() const { return image_; }

  static constexpr const char* unreadable =
      "a frame cannot be mapped into memory, or its U and V rows differ in length; convert it to "
      "NV12 first";

 private:
  const std::uint8_t* start(int part) const { return GST_VIDEO_FRAME_COMP_DATA(&frame_, part); }
  int stride(int part) const { return GST_VIDEO_FRAME_COMP_STRIDE(&frame_, part); }

  GstVideoFrame frame_{};
  bool is_mapped_ = false;
  ImageView image_;
};

}  // namespace tercel::video
