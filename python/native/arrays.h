#pragma once

// Between Python's arrays and tercel's views.

#include "base/index.h"
#include "bindings.h"
#include "tercel/image.h"
#include "tercel/tensor.h"

namespace tercel::python {

/// A view, and what keeps its bytes.
struct Borrowed {
  TensorView view;
  nb::ndarray<nb::ro, nb::c_contig> array;
};

/// From a dense, aligned NumPy array, or a DLPack capsule of a dense tensor.
Borrowed borrow_array(nb::handle object);

/// Nothing unless `object` is a NumPy array of `dtype` that can be read as it lies.
std::optional<Borrowed> borrow_if_ready(nb::handle object, DType dtype);

/// A NumPy array on the view's own bytes, which `owner` keeps.
nb::object share_as_array(const TensorView& view, nb::handle owner);

nb::object copy_to_array(const TensorView& view);

Index byte_size(const TensorView& view);

/// The type that NumPy names so.
DType dtype_named(std::string_view name);

using Pixels = nb::ndarray<const std::uint8_t, nb::shape<-1, -1, 3>, nb::c_contig, nb::device::cpu>;

ImageView view_of(const Pixels& pixels);

/// A NumPy array of rows, columns and channels, without a copy.
nb::object image_to_array(Image image);

}  // namespace tercel::python
