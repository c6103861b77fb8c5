#pragma once

#include "base/dtype.h"
#include "base/layout.h"

namespace tercel {

/// Where a value lies while a plan runs. The shape stays ONNX's (NCHW for images); the strides say
/// how it is really stored. Transposes, slices and most concatenations are therefore free.
struct View : Layout {
  int buffer = -1;           ///< Index into Plan::buffers.
  DType dtype = DType::f32;  ///< As stored, which may be narrower or wider than the value's type.

  View with(Layout layout) const { return {std::move(layout), buffer, dtype}; }
  bool operator==(const View&) const = default;
  Index byte_offset() const { return offset * size_of(dtype); }
};

}  // namespace tercel
