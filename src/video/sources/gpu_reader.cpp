#include "video/sources/gpu_reader.h"

#include <cmath>
#include <deque>
#include <set>

#include "base/error.h"
#include "base/mapped_file.h"
#include "video/sources/annex_b.h"
#include "video/sources/coded_source.h"

namespace tercel::video {
namespace {

/// Why the GPU cannot decode a source.
struct Declined : Error {
  using Error::Error;
};

/// Access units, in the order in which they are decoded.
class Packets {
 public:
  virtual ~Packets() = default;

  /// Waits a moment for the next, and keeps `reader`'s facts up to date. Null if none came.
  virtual std::unique_ptr<Sample> next(Reader& reader) = 0;

  bool have_ended = false;
};

class BareFile final : public Packets {
 public:
  BareFile(const std::string& path, cuda::VideoCodec codec)
      : file_(MappedFile::open(path)),
        left_(reinterpret_cast<const std::uint8_t*>(file_->bytes().data()), file_->bytes().size()),
        codec_(codec) {}

  std::unique_ptr<Sample> next(Reader& /*reader*/) override {
    have_ended = left_.empty();
    if (have_ended) return file_->expect_unchanged(), nullptr;
    auto sample = std::make_unique<Sample>();
    sample->packet = {left_.first(first_access_unit(left_, codec_)),
                      codec_ == cuda::VideoCodec::h265};
    left_ = left_.subspan(sample->packet.bytes.size());
    return sample;
  }

 private:
  std::shared_ptr<const MappedFile> file_;
  std::span<const std::uint8_t> left_;
  cuda::VideoCodec codec_;
};

/// Or surfaces, if that is what the pipeline gives.
class PipelineSamples final : public Packets {
 public:
  explicit PipelineSamples(const Launch& launch) : pipeline_(start_pipeline(launch)) {}

  std::unique_ptr<Sample> next(Reader& reader) override {
    reader.is_live = pipeline_->is_live();
    Sample* sample = nullptr;
    const Outcome outcome = pipeline_->pull(sample);
    if (outcome == Outcome::declined) throw Declined(pipeline_->error());
    // GStreamer's decoders may do better with such a file, or else they say what is wrong with it.
    if (outcome == Outcome::lacking ||
        (outcome == Outcome::failed && !reader.is_live && !has_begun_)) {
      throw Declined("it finds no video");
    }
    has_begun_ |= sample != nullptr;
    have_ended = checked(*pipeline_, outcome) == Outcome::ended;
    if (have_ended) reader.missing_seconds = pipeline_->missing_seconds();
    return std::unique_ptr<Sample>(sample);
  }

 private:
  std::unique_ptr<MediaPipeline> pipeline_;
  bool has_begun_ = false;
};

class HardwareReader final : public Reader {
 public:
  HardwareReader(std::unique_ptr<Packets> packets, CreateDecoder create_decoder)
      : packets_(std::move(packets)), create_decoder_(std::move(create_decoder)) {}

  std::optional<VideoFrame> read() override {
    if (frames_.empty() && !packets_->have_ended) {
      const std::unique_ptr<Sample> sample = packets_->next(*this);
      try {
        if (sample) decode(*sample);
        if (packets_->have_ended) finish();
      } catch (const Error& error) {
        throw Declined(error.what());
      }
    }
    has_ended = frames_.empty() && packets_->have_ended;
    if (frames_.empty()) return std::nullopt;
    VideoFrame frame = std::move(frames_.front());
    frames_.pop_front();
    return frame;
  }

 private:
  void decode(const Sample& sample) {
    const Packet& packet = sample.packet;
    if (packet.bytes.empty()) return;
    if (!decoder_) {
      decoder_ = create_decoder_(packet.is_h265 ? cuda::VideoCodec::h265 : cuda::VideoCodec::h264);
    }
    std::optional<std::int64_t> time;
    if (sample.seconds >= 0) {
      time = std::llround(sample.seconds * cuda::VideoDecoder::ticks_a_second);
      has_times_ = true;
      if (packet.is_hidden) hidden_.insert(*time);
    }
    container_rate_ = sample.rate;
    if (packet.states_colours) container_colours_ = sample.image.chroma;
    take(decoder_->decode(packet.bytes, time));
  }

  void finish() {
    if (decoder_) take(decoder_->decode({}, std::nullopt));
    if (!has_frames_ && !is_live) fail("it finds no frame");
  }

  /// What the container says overrules the stream, as it does for GStreamer's decoders.
  void take(std::vector<cuda::DecodedFrame> decoded) {
    for (auto& [image, owner, time, stream_rate] : decoded) {
      has_frames_ = true;
      if (hidden_.erase(time) > 0) continue;
      rate = plausible_rate(container_rate_ > 0 ? container_rate_ : stream_rate);
      if (container_colours_) {
        image.chroma.matrix = container_colours_->matrix;
        image.chroma.full_range = container_colours_->full_range;
      }
      const double seconds = static_cast<double>(time) / cuda::VideoDecoder::ticks_a_second;
      frames_.push_back({image, 0, has_times_ ? seconds : -1, std::move(owner)});
    }
  }

  std::unique_ptr<Packets> packets_;
  CreateDecoder create_decoder_;
  std::unique_ptr<cuda::VideoDecoder> decoder_;
  std::deque<VideoFrame> frames_;
  std::set<std::int64_t> hidden_;  ///< The times of frames that only serve to decode others.
  bool has_times_ = false;
  bool has_frames_ = false;
  double container_rate_ = 0;
  std::optional<Chroma> container_colours_;
};

class SurfaceReader final : public Reader {
 public:
  SurfaceReader(const Launch& launch, std::function<cuda::CopySurface()> create_copier)
      : samples_(launch), create_copier_(std::move(create_copier)) {}

  std::optional<VideoFrame> read() override {
    const std::unique_ptr<Sample> sample = samples_.next(*this);
    has_ended = samples_.have_ended;
    if (!sample) return std::nullopt;
    rate = plausible_rate(sample->rate);
    try {
      if (!copy_) copy_ = create_copier_();
      cuda::DecodedFrame frame = copy_(sample->surface, sample->image.width, sample->image.height);
      return VideoFrame{frame.image, 0, sample->seconds, std::move(frame.owner)};
    } catch (const Error& error) {
      throw Declined(error.what());
    }
  }

 private:
  PipelineSamples samples_;
  std::function<cuda::CopySurface()> create_copier_;
  cuda::CopySurface copy_;
};

/// Reads with `first` until that is declined, and then with what `fall_back` opens.
class FallingBack final : public Reader {
 public:
  using FallBack = std::function<std::unique_ptr<Reader>(const Declined& reason)>;

  FallingBack(std::unique_ptr<Reader> first, FallBack fall_back)
      : reader_(std::move(first)), fall_back_(std::move(fall_back)) {}

  std::optional<VideoFrame> read() override {
    std::optional<VideoFrame> frame;
    try {
      frame = reader_->read();
    } catch (const Declined& reason) {
      repeats_ = reader_->is_live ? 0 : frames_;
      reader_.reset();  // A camera may allow only one connection.
      reader_ = fall_back_(reason);
    }
    Reader::operator=(*reader_);
    if (frame && repeats_ > 0) return --repeats_, std::nullopt;
    frames_ += frame ? 1 : 0;
    return frame;
  }

 private:
  std::unique_ptr<Reader> reader_;
  FallBack fall_back_;
  Index frames_ = 0;
  Index repeats_ = 0;  ///< A file starts again, and so many of its frames have been given.
};

/// Once `on_gpu` has been declined, later passes and connections do not try it.
OpenReader falling_back(const Address& address, const SourceSettings& settings, OpenReader on_gpu,
                        OpenReader in_software) {
  const auto is_declined = std::make_shared<bool>(false);
  const auto fall_back = [=, note = settings.options.on_note](const Declined& reason) {
    *is_declined = true;
    if (note) {
      note(text("{}: its frames pass through the host, since the GPU cannot take them: {}",
                address.shown, reason.what()));
    }
    return in_software();
  };
  return [=, on_gpu = std::move(on_gpu),
          in_software = std::move(in_software)]() -> std::unique_ptr<Reader> {
    return *is_declined ? in_software() : std::make_unique<FallingBack>(on_gpu(), fall_back);
  };
}

}  // namespace

OpenReader gpu_reader(const Address& address, const SourceSettings& settings,
                      CreateDecoder create_decoder, OpenReader in_software) {
  const auto bare_codec =
      address.kind == Address::Kind::file ? bare_codec_of(address.target) : std::nullopt;
  const Launch packets =
      coded_source(address, settings.options,
                   "parsebin name=tercel_demuxer "
                   "appsink name=tercel sync=false max-buffers=8 enable-last-sample=false");
  const auto open = [=, create_decoder = std::move(create_decoder)] {
    std::unique_ptr<Packets> source;
    if (bare_codec) {
      source = std::make_unique<BareFile>(address.target, *bare_codec);
    } else {
      source = std::make_unique<PipelineSamples>(packets);
    }
    return std::make_unique<HardwareReader>(std::move(source), create_decoder);
  };
  return falling_back(address, settings, open, std::move(in_software));
}

OpenReader surface_reader(const Address& address, const SourceSettings& settings, Launch surfaces,
                          std::function<cuda::CopySurface()> create_copier,
                          OpenReader in_software) {
  const auto open = [surfaces = std::move(surfaces), create_copier = std::move(create_copier)] {
    return std::make_unique<SurfaceReader>(surfaces, create_copier);
  };
  return falling_back(address, settings, open, std::move(in_software));
}

}  // namespace tercel::video
