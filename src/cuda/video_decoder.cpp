#include "cuda/video_decoder.h"

// clang-format off: the second needs the first's types.
#include <cuda.h>
#include <ffnvcodec/dynlink_nvcuvid.h>
// clang-format on

#include <cmath>
#include <exception>
#include <utility>

#include "base/late_library.h"
#include "cuda/frame_pool.h"

namespace tercel::cuda {
namespace {

struct Cuvid : LateLibrary {
  Cuvid() : LateLibrary({"libnvcuvid.so.1"}, "the driver's libnvcuvid is not installed") {}

  tcuvidGetDecoderCaps* get_caps = find<tcuvidGetDecoderCaps>("cuvidGetDecoderCaps");
  tcuvidCreateVideoParser* create_parser = find<tcuvidCreateVideoParser>("cuvidCreateVideoParser");
  tcuvidDestroyVideoParser* destroy_parser =
      find<tcuvidDestroyVideoParser>("cuvidDestroyVideoParser");
  tcuvidParseVideoData* parse = find<tcuvidParseVideoData>("cuvidParseVideoData");
  tcuvidCreateDecoder* create_decoder = find<tcuvidCreateDecoder>("cuvidCreateDecoder");
  tcuvidDestroyDecoder* destroy_decoder = find<tcuvidDestroyDecoder>("cuvidDestroyDecoder");
  tcuvidDecodePicture* decode = find<tcuvidDecodePicture>("cuvidDecodePicture");
  tcuvidMapVideoFrame64* map = find<tcuvidMapVideoFrame64>("cuvidMapVideoFrame64");
  tcuvidUnmapVideoFrame64* unmap = find<tcuvidUnmapVideoFrame64>("cuvidUnmapVideoFrame64");
};

const Cuvid& cuvid() {
  static const Cuvid library;
  return library;
}

void destroy_parser(CUvideoparser parser) { cuvid().destroy_parser(parser); }
void destroy_decoder(CUvideodecoder decoder) { cuvid().destroy_decoder(decoder); }

/// The driver's errors have the numbers of the runtime's.
void check_driver(CUresult status, const char* doing) {
  check(static_cast<cudaError_t>(status), doing);
}

/// By H.273's numbers. A stream that names none gets what players assume.
ColorMatrix matrix_of(const CUVIDEOFORMAT& format, int height) {
  switch (format.video_signal_description.matrix_coefficients) {
    case 1:
    case 7: return ColorMatrix::bt709;
    case 4:
    case 5:
    case 6: return ColorMatrix::bt601;
    case 9:
    case 10: return ColorMatrix::bt2020;
    default:
      const bool is_full_range = format.video_signal_description.video_full_range_flag != 0;
      return height > 576 && !is_full_range ? ColorMatrix::bt709 : ColorMatrix::bt601;
  }
}

void require_plain_frames(const CUVIDEOFORMAT& format, int width, int height) {
  if (format.chroma_format != cudaVideoChromaFormat_420 || format.bit_depth_luma_minus8 != 0 ||
      format.bit_depth_chroma_minus8 != 0) {
    fail(ErrorKind::unsupported, "it is not 8-bit 4:2:0");
  }
  if (format.progressive_sequence == 0) fail(ErrorKind::unsupported, "it is interlaced");
  const auto [across, down] = format.display_aspect_ratio;
  if (across > 0 && down > 0 && std::abs(1.0 * across / down * height - width) >= 1) {
    fail(ErrorKind::unsupported, "its pixels are not square");
  }
}

void require_support(const CUVIDEOFORMAT& format) {
  CUVIDDECODECAPS caps{.eCodecType = format.codec, .eChromaFormat = format.chroma_format};
  check_driver(cuvid().get_caps(&caps), "describing its decoders");
  if (caps.bIsSupported == 0) fail(ErrorKind::unsupported, "it has no decoder for this codec");
  const unsigned width = format.coded_width, height = format.coded_height;
  if (width < caps.nMinWidth || width > caps.nMaxWidth || height < caps.nMinHeight ||
      height > caps.nMaxHeight || (width / 16) * (height / 16) > caps.nMaxMBCount) {
    fail(ErrorKind::unsupported, "{}x{} is not from {}x{} to {}x{}", width, height, caps.nMinWidth,
         caps.nMinHeight, caps.nMaxWidth, caps.nMaxHeight);
  }
}

/// The parser calls `begin_sequence`, `decode_picture` and `show_picture` from within `decode`.
class NvDecoder final : public VideoDecoder {
 public:
  /// The GPU's context must be selected.
  NvDecoder(Gpu gpu, VideoCodec codec) : gpu_(std::move(gpu)) {
    CUVIDPARSERPARAMS parameters{
        .CodecType = codec == VideoCodec::h264 ? cudaVideoCodec_H264 : cudaVideoCodec_HEVC,
        .ulMaxNumDecodeSurfaces = 1,  // Until a sequence says how many it needs.
        .pUserData = this,
        .pfnSequenceCallback = call<&NvDecoder::begin_sequence>,
        .pfnDecodePicture = call<&NvDecoder::decode_picture>,
        .pfnDisplayPicture = call<&NvDecoder::show_picture>};
    CUvideoparser parser = nullptr;
    check_driver(cuvid().create_parser(&parser, &parameters), "starting to read video");
    parser_.reset(parser);
  }

  std::vector<DecodedFrame> decode(std::span<const std::uint8_t> unit,
                                   std::optional<std::int64_t> time) override {
    const Selection selected = gpu_.select();
    CUVIDSOURCEDATAPACKET packet{unit.empty() ? CUVID_PKT_ENDOFSTREAM : CUVID_PKT_ENDOFPICTURE,
                                 unit.size(), unit.data(), time.value_or(0)};
    if (time) packet.flags |= CUVID_PKT_TIMESTAMP;
    const CUresult status = cuvid().parse(parser_.get(), &packet);
    if (error_) std::rethrow_exception(error_);
    check_driver(status, "reading video");
    return std::exchange(shown_, {});
  }

 private:
  /// No exception may unwind through the driver, for which 0 is a failure.
  template <auto Method, class Argument>
  static int call(void* decoder, Argument* argument) {
    auto& self = *static_cast<NvDecoder*>(decoder);
    try {
      return self.error_ ? 0 : (self.*Method)(*argument);
    } catch (...) {
      self.error_ = std::current_exception();
      return 0;
    }
  }

  /// The frames of any sequence before have all been shown. Returns the number of surfaces.
  int begin_sequence(const CUVIDEOFORMAT& format) {
    const auto [left, top, right, bottom] = format.display_area;
    require_plain_frames(format, right - left, bottom - top);
    const CUVIDEOFORMAT before = std::exchange(format_, format);
    if (format.coded_width != before.coded_width || format.coded_height != before.coded_height ||
        format.min_num_decode_surfaces != before.min_num_decode_surfaces) {
      start_decoder();
    }
    return surfaces();
  }

  /// With a few to spare, one picture is decoded while the last is still being copied.
  int surfaces() const { return std::min(format_.min_num_decode_surfaces + 2, 32); }

  /// It gives whole coded pictures, which leaves the driver's scaler nothing to do.
  void start_decoder() {
    require_support(format_);
    decoder_.reset();
    CUVIDDECODECREATEINFO settings{};
    settings.CodecType = format_.codec;
    settings.ChromaFormat = format_.chroma_format;
    settings.OutputFormat = cudaVideoSurfaceFormat_NV12;
    settings.DeinterlaceMode = cudaVideoDeinterlaceMode_Weave;
    settings.ulCreationFlags = cudaVideoCreate_PreferCUVID;
    settings.ulWidth = settings.ulMaxWidth = settings.ulTargetWidth = format_.coded_width;
    settings.ulHeight = settings.ulMaxHeight = settings.ulTargetHeight = format_.coded_height;
    settings.display_area.right = static_cast<short>(format_.coded_width);
    settings.display_area.bottom = static_cast<short>(format_.coded_height);
    settings.ulNumDecodeSurfaces = surfaces();
    settings.ulNumOutputSurfaces = 2;
    CUvideodecoder decoder = nullptr;
    check_driver(cuvid().create_decoder(&decoder, &settings), "starting a video decoder");
    decoder_.reset(decoder);
  }

  int decode_picture(CUVIDPICPARAMS& picture) {
    check_driver(cuvid().decode(decoder_.get(), &picture), "decoding video");
    return 1;
  }

  int show_picture(const CUVIDPARSERDISPINFO& picture) {
    constexpr const char* doing = "fetching a decoded frame";
    const auto [left, top, right, bottom] = format_.display_area;
    DecodedFrame frame = pool_.take(right - left, bottom - top);
    ImageView& image = frame.image;

    CUVIDPROCPARAMS how{};
    how.progressive_frame = 1;
    how.output_stream = stream_.get();
    unsigned long long surface = 0;
    unsigned pitch = 0;
    check_driver(cuvid().map(decoder_.get(), picture.picture_index, &surface, &pitch, &how), doing);
    const auto* corner = reinterpret_cast<const std::uint8_t*>(surface) + left;
    const auto [luma, chroma] = planes_of(image);
    const auto copy = [&](const FramePlane& to, std::size_t first_row) {
      return to.copy_from(corner + first_row * pitch, pitch, stream_.get());
    };
    const std::array steps{copy(luma, top), copy(chroma, format_.coded_height + top / 2),
                           cudaStreamSynchronize(stream_.get())};
    check_driver(cuvid().unmap(decoder_.get(), surface), doing);
    for (const cudaError_t status : steps) check(status, doing);

    const auto [frames, seconds] = format_.frame_rate;
    frame.time = picture.timestamp;
    frame.rate = seconds > 0 ? 1.0 * frames / seconds : 0;
    image.chroma.matrix = matrix_of(format_, image.height);
    image.chroma.full_range = format_.video_signal_description.video_full_range_flag != 0;
    shown_.push_back(std::move(frame));
    return 1;
  }

  Gpu gpu_;
  Stream stream_ = create_stream();
  std::unique_ptr<void, DestroyWith<destroy_decoder>> decoder_;
  std::unique_ptr<void, DestroyWith<destroy_parser>> parser_;
  CUVIDEOFORMAT format_{};
  FramePool pool_{gpu_.ordinal};
  std::vector<DecodedFrame> shown_;
  std::exception_ptr error_;
};

}  // namespace

std::unique_ptr<VideoDecoder> create_video_decoder(int gpu, VideoCodec codec) {
  cuvid();
  const Gpu device = Gpu::open(gpu);
  const Selection selected = device.select();
  check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync), "starting to read video");
  return std::make_unique<NvDecoder>(device, codec);
}

}  // namespace tercel::cuda
