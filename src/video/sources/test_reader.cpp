// test://1920x1080: NV12 frames from memory, for measuring all that comes after a decoder.

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/strings.h"
#include "video/sources/reader.h"

namespace tercel::video {
namespace {

using Bytes = std::vector<std::uint8_t>;

std::size_t padded(int width) { return round_up(width, 64); }

/// Luma of twice the frame's height, and then its chroma.
std::shared_ptr<const Bytes> pattern_for(int width, int height) {
  auto planes = std::make_shared<Bytes>(3 * padded(width) * height);
  for (int y = 0; y < 3 * height; ++y) {
    std::uint8_t* row = planes->data() + y * padded(width);
    for (int x = 0; x < width; x += 16)
      std::fill_n(row + x, 16, 96 + (x / 16 * 5 + y / 16 * 3) % 64);
  }
  return planes;
}

/// Shows a window that slides down a pattern, so that frames differ. With a rate it is live, and
/// without one it gives frames as fast as they are taken.
class TestReader final : public Reader {
 public:
  TestReader(int width, int height, std::shared_ptr<const Bytes> planes, double frames_per_second)
      : width_(width), height_(height), planes_(std::move(planes)) {
    rate = frames_per_second;
    is_live = rate > 0;
  }

  std::optional<VideoFrame> read() override {
    using Seconds = std::chrono::duration<double>;
    if (is_live) {
      const auto due = start_ + Seconds(static_cast<double>(count_) / rate);
      std::this_thread::sleep_for(std::min<Seconds>(due - Clock::now(), Seconds(0.1)));
      if (Clock::now() < due) return std::nullopt;
    }
    const Index top = count_++ * 62 % height_;
    const std::uint8_t* chroma = planes_->data() + (2 * height_ + top / 2) * row_bytes();
    const ImageView image{planes_->data() + top * row_bytes(),
                          width_,
                          height_,
                          row_bytes(),
                          {chroma, chroma + 1, row_bytes(), true, ColorMatrix::bt709}};
    return VideoFrame{.image = image, .seconds = -1, .owner = planes_};
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::size_t row_bytes() const { return padded(width_); }

  int width_;
  int height_;
  std::shared_ptr<const Bytes> planes_;
  Clock::time_point start_ = Clock::now();
  Index count_ = 0;
};

}  // namespace

OpenReader test_reader(const Address& address, const SourceSettings& settings) {
  const Shape size = parse_shape(address.target);
  const auto is_side = [](Index side) { return side >= 2 && side <= 8192 && side % 2 == 0; };
  if (size.size() != 2 || !is_side(size[0]) || !is_side(size[1])) {
    fail("give an even width and height of up to 8192, as in test://1920x1080");
  }
  // Made now, since hundreds of threads that each made theirs would starve the first streams.
  return [size, planes = pattern_for(size[0], size[1]), rate = settings.options.rate] {
    return std::make_unique<TestReader>(size[0], size[1], planes, rate);
  };
}

}  // namespace tercel::video
