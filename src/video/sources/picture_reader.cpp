// Pictures as the frames of a video.

#include "base/error.h"
#include "video/sources/reader.h"

namespace tercel::video {
namespace {

class PictureReader final : public Reader {
 public:
  PictureReader(std::vector<std::string> files, double frames_per_second)
      : files_(std::move(files)) {
    rate = frames_per_second;
  }

  std::optional<VideoFrame> read() override {
    has_ended = next_ == files_.size();
    if (has_ended) return std::nullopt;
    try {
      const auto image = std::make_shared<const Image>(Image::load(files_[next_++]));
      return VideoFrame{.image = *image, .seconds = -1, .owner = image};
    } catch (const Error& error) {
      damage = error.what();
      return std::nullopt;
    }
  }

 private:
  std::vector<std::string> files_;
  std::size_t next_ = 0;
};

}  // namespace

OpenReader picture_reader(const Address& address, const SourceSettings& settings) {
  const VideoSourceOptions& options = settings.options;
  if (!options.flip.empty() && options.flip != "none")
    fail(ErrorKind::unsupported, "only videos and cameras can be flipped");
  return [address, files = settings.pictures, rate = options.rate] {
    return std::make_unique<PictureReader>(files.empty() ? address.pictures() : files, rate);
  };
}

}  // namespace tercel::video
