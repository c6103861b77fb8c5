#include "formats/darknet/weights.h"

#include <array>
#include <cstring>

#include "base/error.h"

namespace tercel::darknet {

Weights::Weights(const std::filesystem::path& path) : file_(MappedFile::open(path)) {
  if (file_->chars().starts_with("version https://git-lfs")) {
    fail("it is a Git LFS pointer, not the weights; fetch them with `git lfs pull`");
  }
  std::array<std::int32_t, 2> version{0, 2};
  if (file_->bytes().size() >= sizeof(version)) {
    std::memcpy(version.data(), file_->bytes().data(), sizeof(version));
  }
  const auto [major, minor] = version;
  is_transposed_ = major > 1000 || minor > 1000;
  // After the version comes the count of images seen, which grew to 64 bits in 0.2.
  position_ = Index{major} * 10 + minor >= 2 && !is_transposed_ ? 20 : 16;
}

Tensor Weights::take(const Shape& shape) {
  const TensorType type{DType::f32, shape};
  const Index start = position_;
  position_ += type.byte_size();
  if (position_ > std::ssize(file_->bytes())) return {};
  return {type, file_->bytes().data() + start, file_};
}

void Weights::check_size() const {
  if (position_ == std::ssize(file_->bytes())) return;
  fail(
      "the weights file has {} bytes, but the .cfg describes {}; check that the two belong "
      "together and that the download is complete",
      file_->bytes().size(), position_);
}

}  // namespace tercel::darknet
