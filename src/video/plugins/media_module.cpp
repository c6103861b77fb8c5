// libtercel_gstreamer.so: runs the pipelines that src/video describes.

#include <gst/app/app.h>

#include <cstring>
#include <memory>
#include <string>

#include "video/media_interface.h"
#include "video/plugins/frames.h"
#include "video/plugins/owned.h"
#include "video/plugins/packets.h"
#include "video/plugins/repairs.h"
#include "video/plugins/rgb_buffer.h"
#include "video/plugins/rtsp_server.h"

namespace tercel::video {
namespace {

class FrameSample : public Sample {
 protected:
  FrameSample(GstBuffer* buffer, const GstVideoInfo& format) : buffer_(gst_buffer_ref(buffer)) {
    if (GST_BUFFER_PTS_IS_VALID(buffer)) seconds = static_cast<double>(buffer->pts) / GST_SECOND;
    rate = static_cast<double>(format.fps_n) / format.fps_d;
  }

  GstBuffer* held() const { return buffer_.get(); }

 private:
  Owned<GstBuffer> buffer_;
};

class MappedSample final : public FrameSample {
 public:
  MappedSample(GstBuffer* buffer, const GstVideoInfo& format)
      : FrameSample(buffer, format), frame_(buffer, format, GST_MAP_READ) {
    image = frame_.image();
    has_full_chroma = GST_VIDEO_INFO_FORMAT(&format) == GST_VIDEO_FORMAT_Y444;
  }

 private:
  MappedFrame frame_;
};

/// A buffer in NVMM maps to its NvBufSurface, and not to pixels.
class SurfaceSample final : public FrameSample {
 public:
  SurfaceSample(GstBuffer* buffer, const GstVideoInfo& format) : FrameSample(buffer, format) {
    if (gst_buffer_map(buffer, &map_, GST_MAP_READ)) surface = map_.data;
    image = {.width = format.width, .height = format.height};
  }
  SurfaceSample(const SurfaceSample&) = delete;
  SurfaceSample& operator=(const SurfaceSample&) = delete;
  ~SurfaceSample() override {
    if (surface != nullptr) gst_buffer_unmap(held(), &map_);
  }

 private:
  GstMapInfo map_{};
};

bool is_in_nvmm(GstSample* sample) {
  const GstCapsFeatures* features = gst_caps_get_features(gst_sample_get_caps(sample), 0);
  return gst_caps_features_contains(features, "memory:NVMM") != 0;
}

/// Where a sample ends in its stream, if that is known.
GstClockTime end_of(GstSample* sample) {
  const GstBuffer* buffer = gst_sample_get_buffer(sample);
  const GstSegment* segment = gst_sample_get_segment(sample);
  if (segment->format != GST_FORMAT_TIME) return GST_CLOCK_TIME_NONE;
  const GstClockTime start = gst_segment_to_stream_time(segment, GST_FORMAT_TIME, buffer->pts);
  const bool has_both = GST_CLOCK_TIME_IS_VALID(start) && GST_BUFFER_DURATION_IS_VALID(buffer);
  return has_both ? start + buffer->duration : start;
}

/// Tells decoders that their padded rows will do, which saves them a copy.
GstPadProbeReturn allow_strides(GstPad* /*pad*/, GstPadProbeInfo* info, void* /*unused*/) {
  GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
  if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION) return GST_PAD_PROBE_OK;
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
  return GST_PAD_PROBE_HANDLED;
}

bool has_property(GstElement* element, const char* name) {
  return g_object_class_find_property(G_OBJECT_GET_CLASS(element), name) != nullptr;
}

void limit_threads(GstElement* element, int threads) {
  const bool is_libav = g_str_has_prefix(G_OBJECT_TYPE_NAME(element), "avdec_");
  if (threads > 0 && is_libav && has_property(element, "max-threads")) {
    g_object_set(element, "max-threads", threads, nullptr);
  }
}

void mark_muxer(GstElement* element, const char* mark) {
  const char* kind = gst_element_get_metadata(element, GST_ELEMENT_METADATA_KLASS);
  if (kind == nullptr || std::strstr(kind, "Muxer") == nullptr) return;
  if (has_property(element, "writing-app")) {
    g_object_set(element, "writing-app", mark, nullptr);
  } else if (GST_IS_TAG_SETTER(element)) {
    gst_tag_setter_add_tags(GST_TAG_SETTER(element), GST_TAG_MERGE_REPLACE, GST_TAG_ENCODER, mark,
                            nullptr);
  }
}

Outcome outcome_of(const GError* error) {
  const auto is = [&](GQuark domain, int code) { return g_error_matches(error, domain, code); };
  if (is(GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_AUTHORIZED)) return Outcome::denied;
  if (is(GST_CORE_ERROR, GST_CORE_ERROR_NOT_IMPLEMENTED)) return Outcome::declined;
  const bool lacks_plugin = is(GST_PARSE_ERROR, GST_PARSE_ERROR_NO_SUCH_ELEMENT) ||
                            is(GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN) ||
                            is(GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND);
  return lacks_plugin ? Outcome::lacking : Outcome::failed;
}

/// GStreamer only warns of that, and then waits for ever.
bool leaves_frames_unlinked(GstMessage* warning) {
  GError* taken = nullptr;
  char* details = nullptr;
  gst_message_parse_warning(warning, &taken, &details);
  const Owned<GError> error(taken);
  const bool is_ours = details != nullptr && std::strstr(details, "tercel_converter") != nullptr;
  g_free(details);
  return is_ours && g_error_matches(error.get(), GST_PARSE_ERROR, GST_PARSE_ERROR_DELAYED_LINK);
}

class GstreamerPipeline final : public MediaPipeline {
 public:
  ~GstreamerPipeline() override {
    if (pipeline_) gst_element_set_state(pipeline_.get(), GST_STATE_NULL);
  }

  Outcome start(const Start& how) override {
    const auto& [description, properties, threads, mark] = how;
    GError* error = nullptr;
    GstElement* parsed =
        gst_parse_launch_full(description, nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error);
    if (parsed == nullptr) return explain(error);
    pipeline_.reset(GST_ELEMENT(gst_object_ref_sink(parsed)));
    bus_.reset(gst_element_get_bus(parsed));
    end_ = element("tercel");
    if (!end_) return fail("the pipeline is incomplete");
    for (const auto& [target, name, value] : properties) {
      g_object_set(element(target).get(), name, value, nullptr);
    }
    if (GST_IS_APP_SINK(end_.get())) {
      const Owned<GstPad> pad(gst_element_get_static_pad(end_.get(), "sink"));
      gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, allow_strides, nullptr,
                        nullptr);
    }
    if (const auto converter = element("tercel_converter")) {
      repair_formats(converter.get(), element("tercel_format").get());
    }
    if (const auto demuxer = element("tercel_demuxer")) {
      link_packets(demuxer.get(), end_.get());
      gives_packets_ = true;
    }
    threads_ = threads;
    mark_ = mark;
    for (const GList* child = GST_BIN(parsed)->children; child != nullptr; child = child->next) {
      set_up(nullptr, nullptr, GST_ELEMENT(child->data), this);
    }
    g_signal_connect(parsed, "deep-element-added", G_CALLBACK(set_up), this);

    const GstStateChangeReturn paused = gst_element_set_state(parsed, GST_STATE_PAUSED);
    is_live_ = paused == GST_STATE_CHANGE_NO_PREROLL;
    if (paused != GST_STATE_CHANGE_FAILURE &&
        gst_element_set_state(parsed, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE) {
      return Outcome::done;
    }
    const Outcome reported = news(0);
    if (gives_packets_ && reported == Outcome::declined) return Outcome::done;  // `pull` tells.
    return reported >= Outcome::failed ? reported : fail("the pipeline does not start");
  }

  bool is_live() const override { return is_live_; }

  Outcome pull(Sample*& sample) override {
    // Frames that were decoded before an error still count, so those come first.
    const Outcome reported = news(0);
    const GstClockTime patience = reported == Outcome::waiting ? 100 * GST_MSECOND : 0;
    const Owned<GstSample> pulled(gst_app_sink_try_pull_sample(GST_APP_SINK(end_.get()), patience));
    if (!pulled) return reported == Outcome::waiting ? news(GST_MSECOND) : reported;
    reached_ = end_of(pulled.get());
    const bool is_surface = is_in_nvmm(pulled.get());
    if (const char* work =
            gives_packets_ || is_surface ? extra_work_for(pulled.get(), end_.get()) : nullptr) {
      error_ = work;
      return Outcome::declined;
    }
    if (gives_packets_) {
      sample = packet_of(pulled.get());
      return Outcome::done;
    }
    GstVideoInfo format;  // Each sample has its own, since a stream may change its size.
    if (!read_format(format, gst_sample_get_caps(pulled.get()))) {
      return fail("its frames have no format");
    }
    GstBuffer* buffer = gst_sample_get_buffer(pulled.get());
    std::unique_ptr<Sample> mapped;
    if (is_surface) {
      mapped = std::make_unique<SurfaceSample>(buffer, format);
    } else {
      mapped = std::make_unique<MappedSample>(buffer, format);
    }
    if (mapped->image.pixels == nullptr && mapped->surface == nullptr) {
      return fail(MappedFrame::unreadable);
    }
    sample = mapped.release();
    return Outcome::done;
  }

  double missing_seconds() const override {
    gint64 length = 0;
    if (!GST_CLOCK_TIME_IS_VALID(reached_) ||
        !gst_element_query_duration(pipeline_.get(), GST_FORMAT_TIME, &length)) {
      return 0;
    }
    return (static_cast<double>(length) - static_cast<double>(reached_)) / GST_SECOND;
  }

  Outcome push(const ImageView& image, double seconds, double rate) override {
    GstAppSrc* source = GST_APP_SRC(end_.get());
    // appsrc's own blocking would never end after an error further down.
    const auto is_full = [&] { return gst_app_src_get_current_level_buffers(source) >= 3; };
    Outcome reported = news(0);
    while (reported == Outcome::waiting && is_full()) reported = news(2 * GST_MSECOND);
    if (reported != Outcome::waiting) return reported;

    GstBuffer* buffer = buffer_for(source, image, rate);
    buffer->pts = static_cast<GstClockTime>(seconds * GST_SECOND);
    buffer->duration = static_cast<GstClockTime>(GST_SECOND / rate);
    gst_app_src_push_buffer(source, buffer);
    return Outcome::done;
  }

  Outcome finish() override {
    gst_app_src_end_of_stream(GST_APP_SRC(end_.get()));
    const Outcome reported = news(30 * GST_SECOND);
    return reported == Outcome::waiting ? fail("it did not finish in 30 s") : reported;
  }

  const char* error() const override { return error_.c_str(); }

 private:
  /// For each element, including those that a bin such as decodebin makes later.
  static void set_up(GstBin* /*pipeline*/, GstBin* /*parent*/, GstElement* element,
                     const GstreamerPipeline* self) {
    limit_threads(element, self->threads_);
    mark_muxer(element, self->mark_);
    repair_reader(element);
  }

  Owned<GstElement> element(const char* name) const {
    return Owned<GstElement>(gst_bin_get_by_name(GST_BIN(pipeline_.get()), name));
  }

  /// The end or the first error, once there has been one. All other messages are discarded.
  Outcome news(GstClockTime patience) {
    if (last_news_ != Outcome::waiting) return last_news_;
    const auto wanted =
        static_cast<GstMessageType>(GST_MESSAGE_ERROR | GST_MESSAGE_WARNING | GST_MESSAGE_EOS);
    Owned<GstMessage> message;
    do {
      message.reset(gst_bus_timed_pop_filtered(bus_.get(), patience, wanted));
      if (!message) return Outcome::waiting;
    } while (message->type == GST_MESSAGE_WARNING && !leaves_frames_unlinked(message.get()));
    if (message->type == GST_MESSAGE_WARNING) {
      return last_news_ = fail("its frames are in a format that cannot be converted to pixels");
    }
    if (message->type == GST_MESSAGE_EOS) return last_news_ = Outcome::ended;

    GError* error = nullptr;
    char* details = nullptr;
    gst_message_parse_error(message.get(), &error, &details);
    // That is how video sinks say that the user closed their window.
    const bool is_closed = GST_IS_VIDEO_SINK(message->src) &&
                           g_error_matches(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND);
    last_news_ = explain(error);
    // The first line of the details is a place in GStreamer's source, and the next the cause.
    const char* cause = details != nullptr ? std::strchr(details, '\n') : nullptr;
    if (last_news_ == Outcome::lacking && GST_IS_APP_SINK(end_.get())) {
      error_ = "it holds no video that the installed plugins can read";
    } else if (cause != nullptr) {
      error_ += " (" + std::string(cause + 1, std::strcspn(cause + 1, "\n")) + ")";
    }
    g_free(details);
    if (is_closed) last_news_ = Outcome::ended;
    return last_news_;
  }

  Outcome explain(GError* taken) {
    const Owned<GError> error(taken);
    error_ = error ? error->message : "the pipeline is empty";
    if (error_.ends_with('.')) error_.pop_back();
    return outcome_of(error.get());
  }

  Outcome fail(const char* message) {
    error_ = message;
    return Outcome::failed;
  }

  int threads_ = 0;
  const char* mark_ = nullptr;
  Owned<GstElement> pipeline_;
  Owned<GstElement> end_;
  Owned<GstBus> bus_;
  GstClockTime reached_ = GST_CLOCK_TIME_NONE;
  bool is_live_ = false;
  bool gives_packets_ = false;
  Outcome last_news_ = Outcome::waiting;
  std::string error_;
};

bool has_element(const char* name) {
  return Owned<GstElementFactory>(gst_element_factory_find(name)) != nullptr;
}

MediaPipeline* create_pipeline() { return new GstreamerPipeline; }

}  // namespace

extern "C" [[gnu::visibility("default")]] const MediaModule* tercel_media_module_5() {
  static constexpr MediaModule module{has_element, create_pipeline, start_rtsp_server};
  return gst_init_check(nullptr, nullptr, nullptr) ? &module : nullptr;
}

}  // namespace tercel::video
