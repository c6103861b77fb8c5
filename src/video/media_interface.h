#pragma once

// All that passes between tercel and libtercel_gstreamer.so. The two may each have their own C++
// library, so no exception, string or container crosses. If this changes, so must `media_entry`.

#include <cstdint>
#include <span>

#include "tercel/image.h"

namespace tercel::video {

enum class Outcome : std::uint8_t {
  done,
  waiting,
  ended,
  failed,
  denied,    ///< Failed for a wrong password.
  lacking,   ///< Failed for want of a plugin.
  declined,  ///< Its packets are not of a kind that another decoder could simply take.
};

/// Users' text is set this way, as a string, and never pasted into a pipeline's description.
struct Property {
  const char* element;
  const char* name;
  const char* value;
};

struct Start {
  const char* description;  ///< As for gst-launch.
  std::span<const Property> properties;
  int threads;       ///< For software decoders, or zero for their own choice.
  const char* mark;  ///< What muxers name as the program that wrote their file.
};

/// An access unit of H.264 or H.265, with start codes.
struct Packet {
  std::span<const std::uint8_t> bytes;
  bool is_h265 = false;
  bool is_hidden = false;       ///< Its frame is not to be shown.
  bool states_colours = false;  ///< In the chroma of its sample's image.
};

/// A decoded frame, a packet or a Jetson's surface, whose bytes last as long as it does.
struct Sample {
  virtual ~Sample() = default;

  ImageView image;
  Packet packet;
  void* surface = nullptr;  ///< An NvBufSurface, for a frame in NVMM. Its image has only a size.
  bool has_full_chroma = false;  ///< A U and a V for each pixel, which ImageView cannot say.
  double seconds = -1;           ///< Negative if it has no time.
  double rate = 0;
};

/// A GStreamer pipeline that ends in an appsink named "tercel", or starts with such an appsrc.
/// "tercel_converter" and "tercel_format", if it has them, are as for `repair_formats`. With a
/// parsebin named "tercel_demuxer", which is yet to be linked to the appsink, it gives packets.
class MediaPipeline {
 public:
  virtual ~MediaPipeline() = default;

  virtual Outcome start(const Start& how) = 0;

  /// Whether its frames come by the clock, wanted or not.
  virtual bool is_live() const = 0;

  /// Waits a moment for a frame, which is then the caller's to delete.
  virtual Outcome pull(Sample*& sample) = 0;

  /// At the end: how much longer it claims to be than the frames that were pulled.
  virtual double missing_seconds() const = 0;

  /// Copies an RGB frame in, once there is room. All have the size and the rate of the first.
  virtual Outcome push(const ImageView& image, double seconds, double rate) = 0;

  /// Waits until all that was pushed has been written.
  virtual Outcome finish() = 0;

  /// Why the last call failed.
  virtual const char* error() const = 0;
};

struct RtspMount {
  const char* host;
  int port;
  const char* path;
  const char* user;  ///< Empty if viewers need no login.
  const char* password;
  const char* encoder;    ///< From an appsrc named "tercel" to an appsink named "coded".
  const char* payloader;  ///< For each viewer, from such an appsrc to an element named "pay0".
};

/// One path of a server, which it shares with any others on its port. Its encoder exists only while
/// it has viewers.
class RtspServer {
 public:
  virtual ~RtspServer() = default;

  virtual bool is_watched() = 0;

  /// Copies an RGB frame in, unless the encoder lags. All have the size of the first.
  virtual void push(const ImageView& image, double rate) = 0;
};

struct MediaModule {
  bool (*has_element)(const char* name);
  MediaPipeline* (*create_pipeline)();

  /// Null if it cannot, with a `problem` that is good until the thread's next call.
  RtspServer* (*start_rtsp_server)(const RtspMount& mount, const char*& problem);
};

/// The name of the module's one function, which starts GStreamer and gives null if it cannot.
inline constexpr const char* media_entry = "tercel_media_module_5";
using MediaEntry = const MediaModule*();

}  // namespace tercel::video
