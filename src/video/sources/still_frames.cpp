#include "video/sources/still_frames.h"

#include "tercel/video.h"
#include "vision/codecs/codecs.h"

namespace tercel::video {

std::vector<std::vector<std::uint8_t>> frames_spread_over(const std::string& file,
                                                          std::size_t least) {
  // A video's length may be unknown, so whenever there are too many, every other one is dropped.
  std::vector<std::vector<std::uint8_t>> kept;
  std::int64_t step = 1;
  for (VideoSource source(file); source.is_streaming();) {
    const std::optional<VideoFrame> frame = source.capture();
    if (!frame || frame->number % step != 0) continue;
    kept.push_back(codecs::encode_jpeg(Image(frame->image)));
    if (kept.size() < 2 * least) continue;
    for (std::size_t i = 1; i < least; ++i) kept[i] = std::move(kept[2 * i]);
    kept.resize(least);
    step *= 2;
  }
  return kept;
}

}  // namespace tercel::video
