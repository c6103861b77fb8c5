#pragma once

// Where GStreamer, left to itself, would give wrong frames or never end.

#include <gst/gst.h>

namespace tercel::video {

/// Has `converter` told all of a stream's colours. `filter` then asks it for
/// the one of 4:2:0, Y444 and RGB that loses none: left to choose, it takes 4:2:0 for any YUV.
void repair_formats(GstElement* converter, GstElement* filter);

/// Has every error of a demuxer or a parser heard. Makes libav's reader of GIF files keep time and
/// stop at the end, and that of Y4M tell of full range. Other elements are left alone.
void repair_reader(GstElement* element);

}  // namespace tercel::video
