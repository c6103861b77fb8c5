#include "base/tensor.h"

#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/memory.h"

namespace tercel {

std::string to_string(const TensorType& type) {
  return text("{} {}", to_string(type.dtype), to_string(type.shape));
}

Tensor::Tensor(TensorType type) : type_(std::move(type)), size_(type_.size()), present_(true) {
  constexpr std::size_t alignment = 64;
  // calloc leaves large blocks untouched until they are used.
  std::size_t space = byte_count() + alignment;
  void* start = fits_in_memory(type_.byte_size()) ? std::calloc(space, 1) : nullptr;
  if (start == nullptr) {
    fail(ErrorKind::out_of_memory, "out of memory: a {} tensor needs {:.1f} MB", to_string(type_),
         static_cast<double>(byte_count()) / 1e6);
  }
  const std::shared_ptr<void> block(start, std::free);
  std::align(alignment, byte_count(), start, space);
  data_ = {block, static_cast<std::byte*>(start)};
}

Tensor::Tensor(TensorType type, const void* data, const std::shared_ptr<const void>& owner)
    : type_(std::move(type)),
      size_(type_.size()),
      data_(owner, static_cast<std::byte*>(const_cast<void*>(data))),
      present_(true) {}

bool Tensor::is_aligned() const {
  return reinterpret_cast<std::uintptr_t>(data_.get()) % size_of(dtype()) == 0;
}

Tensor Tensor::cast(DType target) const {
  if (target == dtype() && is_aligned()) return *this;
  Tensor result({target, shape()});
  visit_dtype(dtype(), [&](auto from) {
    visit_dtype(target, [&](auto to) {
      const std::byte* source = data_.get();
      for (auto& element : result.mutable_values<decltype(to)>()) {
        std::memcpy(&from, source, sizeof(from));
        element = convert<decltype(to)>(from);
        source += sizeof(from);
      }
    });
  });
  return result;
}

Tensor Tensor::held_for(const NarrowType* narrow) const {
  Tensor result = *this;
  result.narrow_type_ = narrow;
  return result;
}

Tensor Tensor::sequence(DType dtype, std::vector<Tensor> items) {
  Tensor result({dtype, {}});
  result.items_ = std::make_shared<const std::vector<Tensor>>(std::move(items));
  return result;
}

const std::vector<Tensor>& Tensor::items() const {
  if (!items_) fail("it needs a sequence, but is given a {} tensor", to_string(type_));
  return *items_;
}

Tensor Tensor::reshaped(Shape target) const {
  assert(element_count(target) == size_);
  Tensor result = *this;
  result.type_.shape = std::move(target);
  return result;
}

Tensor Tensor::gathered(const Layout& layout) const {
  Tensor result({dtype(), layout.shape});
  if (result.size() == 0) return result;

  const Layout loops = merge_axes({Layout::row_major(layout.shape), layout})[1];
  const Index length = loops.shape.back();
  const Index step = loops.strides.back();
  Shape row(loops.shape.size() - 1, 0);
  std::byte* to = result.data_.get();
  visit_dtype(dtype(), [&](auto zero) {
    constexpr Index width = sizeof(zero);
    do {
      Index start = loops.offset;
      for (std::size_t axis = 0; axis < row.size(); ++axis)
        start += row[axis] * loops.strides[axis];
      const std::byte* from = data_.get() + start * width;
      for (Index i = 0; i < length; ++i)
        std::memcpy(to + i * width, from + i * step * width, width);
      to += length * width;
    } while (next_position(row, loops.shape));
  });
  return result;
}

}  // namespace tercel
