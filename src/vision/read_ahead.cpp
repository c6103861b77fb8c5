#include "vision/read_ahead.h"

#include <sys/resource.h>

#include <algorithm>

#include "base/memory.h"

namespace tercel {
namespace {

/// A decoder may need twice a picture's bytes beside it, and the model and drawings need theirs.
Index read_ahead_budget() {
  auto bytes = static_cast<rlim_t>(std::max<Index>(available_memory(), 0));
  for (const auto kind : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(kind, &limit) == 0) bytes = std::min(bytes, limit.rlim_cur);
  }
  return static_cast<Index>(bytes / 16);
}

}  // namespace

ReadAhead::ReadAhead(std::span<const std::string> files, std::size_t most)
    : files_(files), most_(most), budget_(read_ahead_budget()) {}

Image ReadAhead::read(std::size_t number) {
  Image image;
  if (coming_.empty()) {
    image = Image::load(files_[number]);
  } else {
    std::future<Image> first = std::move(coming_.front());
    coming_.pop_front();
    try {
      image = first.get();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::out_of_memory) throw;
      coming_.clear();
      most_ = 0;
      image = Image::load(files_[number]);
    }
  }
  largest_ = std::max(largest_, Index{3} * image.width() * image.height());
  const std::size_t ahead =
      std::min({most_, static_cast<std::size_t>(budget_ / largest_), files_.size() - number - 1});
  while (coming_.size() < ahead) {
    coming_.push_back(
        std::async(std::launch::async, Image::load, files_[number + 1 + coming_.size()]));
  }
  return image;
}

}  // namespace tercel
