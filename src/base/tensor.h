#pragma once

#include <cassert>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/layout.h"
#include "base/shape.h"

namespace tercel {

struct NarrowType;

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  Index rank() const { return std::ssize(shape); }
  Index size() const { return element_count(shape); }
  Index byte_size() const { return size() * size_of(dtype); }
  bool operator==(const TensorType&) const = default;
};

/// "float32 1x3x224x224".
std::string to_string(const TensorType& type);

/// A dense, row-major tensor in host memory. Copies share their bytes, so write only to a tensor
/// that you have just made. A default-made tensor is absent, and converts to false.
class Tensor {
 public:
  Tensor() = default;

  /// Zeros, aligned to 64 bytes.
  explicit Tensor(TensorType type);

  /// Read-only bytes that `owner` keeps alive (or the caller, if it is null). They may be
  /// unaligned, as weights inside an ONNX file are.
  Tensor(TensorType type, const void* data, const std::shared_ptr<const void>& owner);

  template <class T>
  static Tensor from(Shape shape, const std::vector<T>& elements) {
    Tensor tensor({dtype_of<T>(), std::move(shape)});
    assert(tensor.size() == std::ssize(elements));
    std::copy(elements.begin(), elements.end(), tensor.mutable_values<T>().begin());
    return tensor;
  }

  explicit operator bool() const { return present_; }
  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  Index rank() const { return type_.rank(); }
  Index size() const { return size_; }
  TensorView view() const { return {data_.get(), dtype(), shape()}; }

  std::span<const std::byte> bytes() const { return {data_.get(), byte_count()}; }
  std::span<std::byte> mutable_bytes() { return {data_.get(), byte_count()}; }

  /// The elements in place. T must be their type, and the tensor aligned: see `aligned`.
  template <class T>
  std::span<const T> values() const {
    assert(dtype() == dtype_of<T>() && is_aligned());
    return {reinterpret_cast<const T*>(data_.get()), static_cast<std::size_t>(size_)};
  }
  template <class T>
  std::span<T> mutable_values() {
    return {const_cast<T*>(values<T>().data()), static_cast<std::size_t>(size_)};
  }

  /// A converted copy of the elements, whatever their type and alignment.
  template <class T>
  std::vector<T> to_vector() const {
    const Tensor converted = cast(dtype_of<T>());
    return {converted.values<T>().begin(), converted.values<T>().end()};
  }

  bool is_aligned() const;

  /// This tensor if its elements are aligned, else a copy in which they are.
  Tensor aligned() const { return cast(dtype()); }

  /// Converted and aligned. Shares the bytes if there is nothing to do.
  Tensor cast(DType target) const;

  /// The same bytes under another shape with as many elements.
  Tensor reshaped(Shape target) const;

  /// A dense copy of the elements that `layout` picks from this tensor's.
  Tensor gathered(const Layout& layout) const;

  /// The type whose values it holds, if that is narrower than its own. Computing forgets this.
  const NarrowType* narrow_type() const { return narrow_type_; }
  Tensor held_for(const NarrowType* narrow) const;

  /// A list of tensors, which passes through branches and loops as if it were one number.
  static Tensor sequence(DType dtype, std::vector<Tensor> items);

  bool is_sequence() const { return items_ != nullptr; }

  /// Fails unless this is a sequence.
  const std::vector<Tensor>& items() const;

 private:
  std::size_t byte_count() const { return static_cast<std::size_t>(size_ * size_of(dtype())); }

  TensorType type_;
  Index size_ = 0;
  std::shared_ptr<std::byte> data_;
  const NarrowType* narrow_type_ = nullptr;
  std::shared_ptr<const std::vector<Tensor>> items_;
  bool present_ = false;
};

}  // namespace tercel
