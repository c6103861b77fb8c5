#include "cuda/frame_pool.h"

#include <mutex>
#include <utility>

namespace tercel::cuda {

class FramePool::Shelf : public std::enable_shared_from_this<Shelf> {
 public:
  std::shared_ptr<std::byte> take(Index bytes) {
    const std::lock_guard lock(mutex_);
    if (free_.empty()) {
      free_.reserve(all_.size() + 1);  // So that giving one back cannot fail.
      free_.push_back(all_.emplace_back(allocate_device(bytes)).get());
    }
    std::byte* frame = free_.back();
    free_.pop_back();
    return {frame, [shelf = shared_from_this()](std::byte* given) {
              const std::lock_guard giving(shelf->mutex_);
              shelf->free_.push_back(given);
            }};
  }

 private:
  std::mutex mutex_;
  std::vector<DeviceMemory> all_;
  std::vector<std::byte*> free_;
};

DecodedFrame FramePool::take(int width, int height) {
  const auto row_bytes = static_cast<std::size_t>(round_up(width, device_alignment));
  const auto bytes = static_cast<Index>(row_bytes * (height + ceil_div(height, 2)));
  if (std::exchange(frame_bytes_, bytes) != bytes) shelf_ = std::make_shared<Shelf>();
  std::shared_ptr<std::byte> memory = shelf_->take(bytes);
  const auto* luma = reinterpret_cast<const std::uint8_t*>(memory.get());
  const std::uint8_t* chroma = luma + row_bytes * height;
  return {
      {luma, width, height, row_bytes, {chroma, chroma + 1, row_bytes, true}, Memory::device, gpu_},
      std::move(memory)};
}

std::array<FramePlane, 2> planes_of(const ImageView& frame) {
  const std::size_t width = frame.width, height = frame.height;
  return {{{const_cast<std::uint8_t*>(frame.pixels), frame.row_bytes, width, height},
           {const_cast<std::uint8_t*>(frame.chroma.u), frame.row_bytes, width + width % 2,
            (height + 1) / 2}}};
}

}  // namespace tercel::cuda
