#include "video/plugins/repairs.h"

#include <string>

#include "video/plugins/frames.h"

namespace tercel::video {
namespace {

void add_probe(GstElement* element, const char* side, int type, GstPadProbeCallback callback,
               void* data, GDestroyNotify release = nullptr) {
  GstPad* pad = gst_element_get_static_pad(element, side);
  gst_pad_add_probe(pad, static_cast<GstPadProbeType>(type), callback, data, release);
  gst_object_unref(pad);
}

void choose_format(GstElement* filter, const GstVideoInfo& given) {
  std::string fields = "video/x-raw,format=";
  if (GST_VIDEO_INFO_IS_GRAY(&given)) {
    // Its levels are copied as they are, so they must keep their range.
    char* colours = gst_video_colorimetry_to_string(&given.colorimetry);
    fields += std::string("I420,colorimetry=") + (colours != nullptr ? colours : "1:4:0:0");
    g_free(colours);
  } else if (!GST_VIDEO_INFO_IS_YUV(&given)) {
    fields += "RGB";
  } else {
    // Webcams give packed 4:2:2, for which speed matters more than every other row's colour.
    const bool is_halved = given.finfo->w_sub[1] == 1 &&
                           (given.finfo->h_sub[1] == 1 || GST_VIDEO_INFO_N_PLANES(&given) == 1);
    fields += is_halved ? "{NV12,I420}" : "Y444";
  }
  GstCaps* wanted = gst_caps_from_string(fields.c_str());
  g_object_set(filter, "caps", wanted, nullptr);
  gst_caps_unref(wanted);
}

GstPadProbeReturn on_format(GstPad* /*pad*/, GstPadProbeInfo* info, void* filter) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  if (event->type != GST_EVENT_CAPS) return GST_PAD_PROBE_OK;
  GstCaps* given = nullptr;
  gst_event_parse_caps(event, &given);
  GstCaps* caps = with_whole_colorimetry(given);
  if (GstVideoInfo format; gst_video_info_from_caps(&format, caps)) {
    choose_format(GST_ELEMENT(filter), format);
  }
  info->data = gst_event_new_caps(caps);
  gst_caps_unref(caps);
  gst_event_unref(event);
  return GST_PAD_PROBE_OK;
}

/// gst-libav answers a read past the end with no bytes, where libav expects an error, so the reader
/// asks again for ever. A flushing pad gives it that error, which it takes for the end.
GstPadProbeReturn on_gif_read(GstPad* pad, GstPadProbeInfo* info, void* count) {
  gint64 size = 0;
  const bool is_past_end = gst_pad_peer_query_duration(pad, GST_FORMAT_BYTES, &size) &&
                           info->offset >= static_cast<guint64>(size);
  int& in_a_row = *static_cast<int*>(count);
  in_a_row = is_past_end ? in_a_row + 1 : 0;
  constexpr int more_than_looking_ahead = 16;
  if (in_a_row > more_than_looking_ahead) {
    GST_OBJECT_LOCK(pad);
    GST_PAD_SET_FLUSHING(pad);
    GST_OBJECT_UNLOCK(pad);
  }
  return GST_PAD_PROBE_PASS;
}

GstPadProbeReturn note_time(GstPad* /*pad*/, GstPadProbeInfo* info, void* time) {
  *static_cast<GstClockTime*>(time) = GST_PAD_PROBE_INFO_BUFFER(info)->pts;
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn restore_time(GstPad* /*pad*/, GstPadProbeInfo* info, void* time) {
  info->data = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(info));
  GST_PAD_PROBE_INFO_BUFFER(info)->pts = *static_cast<GstClockTime*>(time);
  return GST_PAD_PROBE_OK;
}

}  // namespace

void repair_formats(GstElement* converter, GstElement* filter) {
  add_probe(converter, "sink", GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_format, filter);
}

void repair_gif_reader(GstElement* element) {
  const std::string_view type = G_OBJECT_TYPE_NAME(element);
  if (type == "avdemux_gif") {
    add_probe(element, "sink", int{GST_PAD_PROBE_TYPE_PULL} | GST_PAD_PROBE_TYPE_BLOCK, on_gif_read,
              g_new0(int, 1), g_free);
  } else if (type == "avdec_gif") {
    // It gives each frame at once, but with the time of the first.
    void* time = g_new0(GstClockTime, 1);
    add_probe(element, "sink", GST_PAD_PROBE_TYPE_BUFFER, note_time, time, g_free);
    add_probe(element, "src", GST_PAD_PROBE_TYPE_BUFFER, restore_time, time);
  }
}

}  // namespace tercel::video
