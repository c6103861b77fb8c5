// Video files, cameras, networks and users' pipelines, through GStreamer.

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/strings.h"
#include "runtime/pictures.h"
#include "video/footprint.h"
#include "video/media.h"
#include "video/sources/coded_source.h"
#include "video/sources/containers.h"
#include "video/sources/gpu_reader.h"

namespace tercel::video {
namespace {

constexpr const char* frames_sink =
    "appsink name=tercel sync=false max-buffers=1 enable-last-sample=false";

/// Without starting GStreamer on other machines, where a bare file needs none.
bool is_jetson() { return access("/etc/nv_tegra_release", F_OK) == 0 && has_element("nvvidconv"); }

/// GStreamer's own conversion is off by up to 7 levels.
Image rgb_of_444(const ImageView& planes) {
  auto matrix = yuv_to_rgb(planes.chroma);
  for (float& offset : matrix.offsets) offset += 0.5F;  // So that cutting fractions off rounds.
  Image image(planes.width, planes.height);
  for (int row = 0; row < planes.height; ++row) {
    const std::uint8_t* y = planes.pixels + row * planes.row_bytes;
    const std::uint8_t* u = planes.chroma.u + row * planes.chroma.row_bytes;
    const std::uint8_t* v = planes.chroma.v + row * planes.chroma.row_bytes;
    std::uint8_t* rgb = image.row(row);
    for (int x = 0; x < planes.width; ++x) {
      const auto [luma, blue, red] = std::array<float, 3>{1.0F * y[x], 1.0F * u[x], 1.0F * v[x]};
      for (int c = 0; c < 3; ++c) {
        const auto& weights = matrix.weights[c];
        const float level = weights[0] * luma + weights[1] * blue + weights[2] * red;
        *rgb++ = std::clamp(static_cast<int>(level + matrix.offsets[c]), 0, 255);
      }
    }
  }
  return image;
}

class MediaReader final : public Reader {
 public:
  explicit MediaReader(const Launch& launch) : pipeline_(start_pipeline(launch)) {
    is_live = pipeline_->is_live();
  }

  /// The next pass or connection has new threads, which get other arenas of the heap. Unless this
  /// one's frames go back to the system, each arena ends up keeping a decoder's worth.
  ~MediaReader() override {
    pipeline_.reset();
    malloc_trim(0);
  }

  std::optional<VideoFrame> read() override {
    Sample* sample = nullptr;
    has_ended = checked(*pipeline_, pipeline_->pull(sample)) == Outcome::ended;
    if (has_ended) missing_seconds = pipeline_->missing_seconds();
    if (sample == nullptr) return std::nullopt;
    rate = plausible_rate(sample->rate);
    const std::shared_ptr<const Sample> owner(sample);
    if (!sample->has_full_chroma) return VideoFrame{sample->image, 0, sample->seconds, owner};
    const auto rgb = std::make_shared<const Image>(rgb_of_444(sample->image));
    return VideoFrame{*rgb, 0, sample->seconds, rgb};
  }

 private:
  std::unique_ptr<MediaPipeline> pipeline_;
};

/// videoflip's number for jetson-inference's name.
int flip_direction(const std::string& flip) {
  constexpr std::array names{
      "none",       "clockwise", "rotate-180",          "counterclockwise",
      "horizontal", "vertical",  "upper-left-diagonal", "upper-right-diagonal"};
  constexpr int by_metadata = 8;
  if (flip.empty()) return by_metadata;
  const auto* found = std::ranges::find(names, flip);
  if (found == names.end()) fail("the flip '{}' is not one of {}", flip, join(names));
  return static_cast<int>(found - names.begin());
}

std::string flip_of(const Address& address, const VideoSourceOptions& options) {
  if (!options.flip.empty()) return options.flip;
  const std::vector<std::string> files = files_read_by(address);
  return files.size() == 1 ? matroska_flip(files.front()) : "";
}

/// The fields of caps that ask for the options' size and, of a camera, their rate.
std::string mode_of(const VideoSourceOptions& options, bool is_camera) {
  std::string fields;
  if (options.width > 0) fields += text(",width={}", options.width);
  if (options.height > 0) fields += text(",height={}", options.height);
  if (options.rate > 0 && is_camera)
    fields += text(",framerate={}/1000", std::lround(options.rate * 1000));
  return fields;
}

/// Pipelines that were written for OpenCV end in an appsink of their own.
std::string without_appsink(const std::string& pipeline) {
  const std::size_t link = pipeline.rfind('!');
  const bool has_one =
      link != std::string::npos && trim(pipeline.substr(link + 1)).starts_with("appsink");
  return has_one ? pipeline.substr(0, link) : pipeline;
}

/// From the source to decoded frames. decodebin takes the decoder of the highest rank, which is the
/// hardware's where there is one. These properties make it pass over sound.
Launch decoding(const Address& address, const SourceSettings& settings) {
  constexpr const char* video_only = "caps=video/x-raw(ANY) expose-all-streams=false";
  VideoSourceOptions options = settings.options;
  switch (address.kind) {
    case Address::Kind::v4l2:
      // A camera's larger modes tend to be JPEG alone.
      return {text("v4l2src name=source ! video/x-raw{0};image/jpeg{0} ! decodebin",
                   mode_of(options, true)),
              {{"source", "device", address.target}}};
    case Address::Kind::csi:
      if (!has_element("nvarguscamerasrc")) {
        fail(
            "CSI cameras need a Jetson's nvarguscamerasrc; elsewhere, try /dev/video0 or "
            "gst:libcamerasrc");
      }
      if (options.width == 0 && options.height == 0) options.width = 1280, options.height = 720;
      return {text("nvarguscamerasrc sensor-id={} ! video/x-raw(memory:NVMM){}",
                   parse_number<unsigned>(address.target), mode_of(options, true))};
    case Address::Kind::rtsp: return coded_source(address, options, "decodebin");
    case Address::Kind::uri:
      return {text("uridecodebin name=source {}", video_only), {{"source", "uri", address.target}}};
    case Address::Kind::pipeline:
      return {text("{} ! decodebin {}", without_appsink(address.target), video_only)};
    case Address::Kind::file:
      return coded_source(address, options, text("decodebin {}", video_only));
    default: fail("this is an output, not a source");
  }
}

OpenReader gstreamer_reader(const Address& address, const SourceSettings& settings) {
  Launch launch = decoding(address, settings);
  launch.decoder_threads = settings.decoder_threads;
  // A Jetson decodes into memory that only its own converter reads. The others do nothing to frames
  // that are right already.
  if (has_element("nvvidconv") && address.kind != Address::Kind::pipeline) {
    launch.description += " ! nvvidconv ! video/x-raw";
  }
  // The format is narrowed once the stream's is known. Pixels that are not square are made so,
  // since nothing further on knows of their shape.
  launch.description += text(
      " ! videoconvert name=tercel_converter ! "
      "capsfilter name=tercel_format caps=video/x-raw,format={{NV12,I420,Y444,RGB}} ! "
      "videoscale add-borders=false ! video/x-raw,pixel-aspect-ratio=1/1{} ! "
      "videoflip video-direction={} ! {}",
      mode_of(settings.options, false), flip_direction(flip_of(address, settings.options)),
      frames_sink);
  return [launch] { return std::make_unique<MediaReader>(launch); };
}

/// Whether its frames are wanted as they are coded, and it can be read twice if the GPU declines.
bool suits_gpu(const Address& address, const VideoSourceOptions& options) {
  std::error_code ignored;
  const bool is_file = address.kind == Address::Kind::file &&
                       std::filesystem::is_regular_file(address.target, ignored);
  const bool is_csi = address.kind == Address::Kind::csi && is_jetson();  // A size is its mode.
  if (!is_file && !is_csi && address.kind != Address::Kind::rtsp) return false;
  const std::string flip = flip_of(address, options);
  const bool is_scaled = !is_csi && (options.width != 0 || options.height != 0);
  return !is_scaled && (flip.empty() || flip == "none");
}

}  // namespace

OpenReader media_reader(const Address& address, const SourceSettings& settings) {
  if (!settings.gpu || !suits_gpu(address, settings.options)) {
    return gstreamer_reader(address, settings);
  }
  const int gpu = *settings.gpu;
  const auto in_software = [=] { return gstreamer_reader(address, settings)(); };
  if (!is_jetson()) {
    return gpu_reader(
        address, settings, [=](cuda::VideoCodec codec) { return create_video_decoder(gpu, codec); },
        in_software);
  }
  Launch surfaces = decoding(address, settings);
  surfaces.description += " ! nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! ";
  surfaces.description += frames_sink;
  return surface_reader(
      address, settings, surfaces, [=] { return cuda::create_surface_copier(gpu); }, in_software);
}

}  // namespace tercel::video
