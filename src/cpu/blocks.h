#pragma once

// Micro-kernels take rows of adjacent floats. These bring blocks of any layout and type to them.

#include "cpu/kernel.h"

namespace tercel::cpu {

/// The offset in `layout` of the position that is `index`th in row-major order over its first
/// `axes` axes, and zero along the rest. It does not include the layout's own offset.
Index offset_at(const Layout& layout, Index axes, Index index);

/// A matrix within a view.
struct Block {
  std::byte* data;
  DType dtype;
  Index row_stride;
  Index column_stride;
  Extent extent;
  const Index* column_offsets = nullptr;  ///< If not null, they take the place of `column_stride`.
  Index period = 0;  ///< If not zero, those offsets repeat after so many columns.

  /// The last two axes of `view`, from `offset` elements past its first.
  Block(const Frame& frame, const View& view, Index offset, Extent size);

  /// Whether `read` and `place` may use their `spare` for blocks of this view.
  static bool needs_spare(const View& view) {
    return view.dtype != DType::f32 || (view.strides.back() != 1 && view.shape.back() != 1);
  }

  /// The elements where they are, or else a copy in `spare`, which has room for the extent.
  Rows<const float> read(const Microkernels& micro, float* spare) const;
  Rows<const float> copy(const Microkernels& micro, float* spare) const;

  /// As `read`, where a value that fills its row is copied just a vector's worth of times.
  BinaryOperand read_operand(const Microkernels& micro, float* spare) const;

  /// Where to compute the elements: in place if possible, or else in `spare`.
  Rows<float> place(float* spare) const;

  /// Stores `values`, unless they are in place already.
  void write(const Microkernels& micro, Rows<const float> values) const;

  /// Whether the block itself could be the `spare` of another's `read`.
  bool has_dense_floats() const {
    return has_float_rows() && (row_stride == extent.columns || extent.rows == 1);
  }

  bool has_byte_rows() const {
    return (dtype == DType::u8 || dtype == DType::boolean) && has_adjacent_columns();
  }

 private:
  bool has_adjacent_columns() const { return column_stride == 1 && column_offsets == nullptr; }
  bool has_half_rows() const { return dtype == DType::f16 && has_adjacent_columns(); }
  bool has_float_rows() const {
    return dtype == DType::f32 && (has_adjacent_columns() || extent.columns == 1);
  }
  bool has_strided_floats() const { return dtype == DType::f32 && column_offsets == nullptr; }
};

}  // namespace tercel::cpu
