// Pictures as the frames of a video.

#include <algorithm>
#include <thread>

#include "base/error.h"
#include "base/stopwatch.h"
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
      const auto image = std::make_shared<const Image>(Image::load(files_[next_]));
      ++next_;
      std::erase_if(in_use_, std::mem_fn(&std::weak_ptr<const Image>::expired));
      in_use_.push_back(image);
      return VideoFrame{.image = *image, .seconds = -1, .owner = image};
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::out_of_memory && waits_for_room()) return std::nullopt;
      ++next_;
      damage = error.what();
      return std::nullopt;
    }
  }

 private:
  /// Waits for the pictures that were read ahead to be done with. False if there were none, or if
  /// the caller keeps them.
  bool waits_for_room() {
    constexpr double patience = 30;
    const std::size_t before = in_use_.size();
    for (const Stopwatch watch; !in_use_.empty() && watch.seconds() < patience;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      if (std::erase_if(in_use_, std::mem_fn(&std::weak_ptr<const Image>::expired)) > 0) break;
    }
    return in_use_.size() < before;
  }

  std::vector<std::weak_ptr<const Image>> in_use_;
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
