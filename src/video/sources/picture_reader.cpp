// Pictures as the frames of a video.

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "video/sources/reader.h"
#include "vision/picture_files.h"

namespace tercel::video {
namespace {

class PictureReader final : public Reader {
 public:
  PictureReader(std::string pattern, double frames_per_second) {
    rate = frames_per_second;
    std::error_code ignored;
    if (pattern.find('*') == std::string::npos && !std::filesystem::exists(pattern, ignored)) {
      if (const auto name = NumberedName::of(pattern))
        pattern = name->before + "[0-9]*" + name->after;
    }
    files_ = find_pictures({pattern});
    if (!std::filesystem::exists(files_.front(), ignored)) fail("there is no such file or folder");
    // Frame 2 comes before frame 10.
    std::ranges::sort(files_, [](const std::string& a, const std::string& b) {
      return strverscmp(a.c_str(), b.c_str()) < 0;
    });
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
    fail("only videos and cameras can be flipped");
  return [pattern = address.target, rate = options.rate] {
    return std::make_unique<PictureReader>(pattern, rate);
  };
}

}  // namespace tercel::video
