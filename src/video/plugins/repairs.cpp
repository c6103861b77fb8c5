#include "video/plugins/repairs.h"

#include <array>
#include <string>

#include "video/plugins/frames.h"
#include "video/plugins/owned.h"

namespace tercel::video {
namespace {

constexpr const char* pixel_shape = "pixel-aspect-ratio";
constexpr const char* full_range = "1:4:0:0";  ///< With BT.601's matrix.

void add_probe(GstElement* element, const char* side, int type, GstPadProbeCallback callback,
               void* data, GDestroyNotify release = nullptr) {
  GstPad* pad = gst_element_get_static_pad(element, side);
  gst_pad_add_probe(pad, static_cast<GstPadProbeType>(type), callback, data, release);
  gst_object_unref(pad);
}

/// Takes `caps`, and sends them on in place of the probe's event.
void replace_caps(GstPadProbeInfo* info, GstCaps* caps) {
  gst_event_unref(GST_PAD_PROBE_INFO_EVENT(info));
  info->data = gst_event_new_caps(caps);
  gst_caps_unref(caps);
}

void choose_format(GstElement* filter, const GstVideoInfo& given) {
  std::string fields = "video/x-raw,format=";
  if (GST_VIDEO_INFO_IS_GRAY(&given)) {
    // Its levels are copied as they are, so they must keep their range.
    char* colours = gst_video_colorimetry_to_string(&given.colorimetry);
    fields += std::string("I420,colorimetry=") + (colours != nullptr ? colours : full_range);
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
  // AVI's reader gives a negative shape to the pixels of frames that are stored top down.
  GstStructure* fields = gst_caps_get_structure(caps, 0);
  if (int width = 0, height = 0;
      gst_structure_get_fraction(fields, pixel_shape, &width, &height) && width <= 0) {
    gst_structure_set(fields, pixel_shape, GST_TYPE_FRACTION, width < 0 ? -width : 1,
                      width < 0 ? height : 1, nullptr);
  }
  if (GstVideoInfo format; gst_video_info_from_caps(&format, caps)) {
    choose_format(GST_ELEMENT(filter), format);
  }
  replace_caps(info, caps);
  return GST_PAD_PROBE_OK;
}

/// Lets a stream link whose pixels have an impossible shape, so that `on_format` can mend it.
GstPadProbeReturn allow_any_pixel_shape(GstPad* /*pad*/, GstPadProbeInfo* info, void* /*data*/) {
  GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
  if (query->type != GST_QUERY_CAPS) return GST_PAD_PROBE_OK;
  GstCaps* filter = nullptr;
  GstCaps* answer = nullptr;
  gst_query_parse_caps(query, &filter);
  gst_query_parse_caps_result(query, &answer);
  if (filter != nullptr || answer == nullptr) return GST_PAD_PROBE_OK;
  GstCaps* wider = gst_caps_copy(answer);
  for (guint i = 0; i < gst_caps_get_size(wider); ++i) {
    gst_structure_remove_field(gst_caps_get_structure(wider, i), pixel_shape);
  }
  gst_query_set_caps_result(query, wider);
  gst_caps_unref(wider);
  return GST_PAD_PROBE_OK;
}

/// The reader of Y4M passes over the range that ffmpeg states in the first line.
GstPadProbeReturn note_y4m_range(GstPad* /*pad*/, GstPadProbeInfo* info, void* is_full) {
  std::array<char, 256> start{};
  const std::string_view bytes(start.data(), gst_buffer_extract(GST_PAD_PROBE_INFO_BUFFER(info), 0,
                                                                start.data(), start.size()));
  *static_cast<bool*>(is_full) =
      bytes.substr(0, bytes.find('\n')).find(" XCOLORRANGE=FULL") != bytes.npos;
  return GST_PAD_PROBE_REMOVE;
}

GstPadProbeReturn restore_range(GstPad* /*pad*/, GstPadProbeInfo* info, void* is_full) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  if (event->type != GST_EVENT_CAPS || !*static_cast<bool*>(is_full)) return GST_PAD_PROBE_OK;
  GstCaps* given = nullptr;
  gst_event_parse_caps(event, &given);
  GstCaps* caps = gst_caps_copy(given);
  gst_caps_set_simple(caps, "colorimetry", G_TYPE_STRING, full_range, nullptr);
  replace_caps(info, caps);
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

/// decodebin and parsebin discard an element's errors until they have done plugging it in. One that
/// pulls has a thread by then, which may fail and stop unheard. Its pad's errors get through.
GstBusSyncReply relay(GstBus* /*own*/, GstMessage* message, void* parents_bus) {
  Owned<GstPad> pad;
  if (message->type == GST_MESSAGE_ERROR && GST_IS_ELEMENT(message->src)) {
    pad.reset(gst_element_get_static_pad(GST_ELEMENT(message->src), "sink"));
  }
  if (pad && GST_PAD_MODE(pad.get()) == GST_PAD_MODE_PULL) {
    message = gst_message_make_writable(message);
    gst_object_replace(&message->src, GST_OBJECT(pad.get()));
  }
  gst_bus_post(GST_BUS(parents_bus), message);
  return GST_BUS_DROP;
}

void keep_early_errors(GstElement* element) {
  const Owned<GstBus> own(gst_bus_new());
  gst_bus_set_sync_handler(own.get(), relay, gst_element_get_bus(element), gst_object_unref);
  gst_element_set_bus(element, own.get());
}

bool may_pull(GstElement* element) {
  GstElementFactory* factory = gst_element_get_factory(element);
  return factory != nullptr && !GST_IS_BIN(element) &&
         gst_element_factory_list_is_type(
             factory, GST_ELEMENT_FACTORY_TYPE_DEMUXER | GST_ELEMENT_FACTORY_TYPE_PARSER);
}

}  // namespace

void repair_formats(GstElement* converter, GstElement* filter) {
  add_probe(converter, "sink", GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_format, filter);
  add_probe(converter, "sink", int{GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM} | GST_PAD_PROBE_TYPE_PULL,
            allow_any_pixel_shape, nullptr);
}

void repair_reader(GstElement* element) {
  if (may_pull(element)) keep_early_errors(element);
  const std::string_view type = G_OBJECT_TYPE_NAME(element);
  if (type == "avdemux_gif") {
    add_probe(element, "sink", int{GST_PAD_PROBE_TYPE_PULL} | GST_PAD_PROBE_TYPE_BLOCK, on_gif_read,
              g_new0(int, 1), g_free);
  } else if (type == "avdec_gif") {
    // It gives each frame at once, but with the time of the first.
    void* time = g_new0(GstClockTime, 1);
    add_probe(element, "sink", GST_PAD_PROBE_TYPE_BUFFER, note_time, time, g_free);
    add_probe(element, "src", GST_PAD_PROBE_TYPE_BUFFER, restore_time, time);
  } else if (type == "GstY4mDec") {
    void* is_full = g_new0(bool, 1);
    add_probe(element, "sink", GST_PAD_PROBE_TYPE_BUFFER, note_y4m_range, is_full);
    add_probe(element, "src", GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, restore_range, is_full, g_free);
  }
}

}  // namespace tercel::video
