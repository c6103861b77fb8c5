#include "cpu/blocks.h"

#include <bit>
#include <cmath>

namespace tercel::cpu {
namespace {

/// Calls `visit(element, row, column)` for each element of a block, in its stored type.
template <class Visit>
void for_elements(const Block& block, Index rows, Visit visit) {
  // Copies are known not to change when an element does.
  const Index columns = block.extent.columns;
  const Index stride = block.column_stride;
  const Index* const offsets = block.column_offsets;
  const auto sweep = [&]<class T>(T* elements) {
    for (Index row = 0; row < rows; ++row, elements += block.row_stride) {
      if (offsets != nullptr) {
#pragma GCC unroll 4
        for (Index column = 0; column < columns; ++column)
          visit(elements[offsets[column]], row, column);
      } else {
        for (Index column = 0; column < columns; ++column)
          visit(elements[column * stride], row, column);
      }
    }
  };
  visit_dtype(block.dtype, [&]<class T>(T) { sweep(reinterpret_cast<T*>(block.data)); });
}

/// Such floats become integers without a test of each, which would keep the loop from vectors.
bool fit_32_bits(const Microkernels& micro, Rows<const float> values, Extent extent) {
  const Span span = micro.span_of(values, extent);
  return std::max(span.below, span.above) < std::bit_cast<std::uint32_t>(0x1p31F);
}

}  // namespace

Index offset_at(const Layout& layout, Index axes, Index index) {
  Index offset = 0;
  for (Index axis = axes - 1; axis >= 0; --axis) {
    offset += index % layout.shape[axis] * layout.strides[axis];
    index /= layout.shape[axis];
  }
  return offset;
}

Block::Block(const Frame& frame, const View& view, Index offset, Extent size)
    : data(frame.at<std::byte>(view) + offset * size_of(view.dtype)),
      dtype(view.dtype),
      row_stride(view.strides[view.rank() - 2]),
      column_stride(view.strides.back()),
      extent(size) {}

Rows<const float> Block::read(const Microkernels& micro, float* spare) const {
  return has_float_rows() ? place(spare) : copy(micro, spare);
}

Rows<const float> Block::copy(const Microkernels& micro, float* spare) const {
  const Rows<float> floats{spare, row_stride == 0 ? 0 : extent.columns};
  const Index rows = row_stride == 0 ? 1 : extent.rows;
  if (has_strided_floats()) {
    micro.copy({reinterpret_cast<const float*>(data), row_stride, column_stride}, floats,
               {rows, extent.columns});
  } else if (has_byte_rows()) {
    micro.widen(0, {reinterpret_cast<const Byte*>(data), row_stride}, floats, extent);
  } else if (has_half_rows()) {
    micro.widen_halves({reinterpret_cast<const std::uint16_t*>(data), row_stride}, floats, extent);
  } else {
    Block distinct = *this;
    if (period > 0) distinct.extent.columns = std::min(period, extent.columns);
    for_elements(distinct, rows, [floats](auto element, Index row, Index column) {
      floats[row][column] = convert<float>(element);
    });
    for (Index row = 0; row < rows; ++row) {
      for (Index done = distinct.extent.columns; done < extent.columns; done *= 2)
        std::copy_n(floats[row], std::min(done, extent.columns - done), floats[row] + done);
    }
  }
  return floats;
}

BinaryOperand Block::read_operand(const Microkernels& micro, float* spare) const {
  if (column_stride != 0 || column_offsets != nullptr || extent.columns <= micro.lanes)
    return read(micro, spare);
  Block start = *this;
  start.extent.columns = micro.lanes;
  return {start.read(micro, spare), true};
}

Rows<float> Block::place(float* spare) const {
  if (has_float_rows()) return {reinterpret_cast<float*>(data), row_stride};
  return {spare, extent.columns};
}

void Block::write(const Microkernels& micro, Rows<const float> values) const {
  auto* floats = reinterpret_cast<float*>(data);
  if (values.data == floats) return;
  if (has_float_rows()) {
    micro.copy({values.data, values.stride}, {floats, row_stride}, extent);
  } else if (has_strided_floats() && row_stride == 1) {
    micro.copy({values.data, 1, values.stride}, {floats, column_stride},
               {extent.columns, extent.rows});
  } else if (has_strided_floats() && extent.rows >= 8 && std::abs(row_stride) < 16 &&
             column_stride >= 16) {
    // Along a row, each element would be in another cache line, and often in the same set.
    for (Index column = 0; column < extent.columns; ++column, floats += column_stride) {
      for (Index row = 0; row < extent.rows; ++row) floats[row * row_stride] = values[row][column];
    }
  } else if (has_byte_rows()) {
    micro.narrow(values, {reinterpret_cast<Byte*>(data), row_stride}, extent);
  } else if (has_half_rows()) {
    micro.narrow_to_halves(values, {reinterpret_cast<std::uint16_t*>(data), row_stride}, extent);
  } else if ((dtype == DType::i64 || dtype == DType::i32) && fit_32_bits(micro, values, extent)) {
    for_elements(*this, extent.rows, [values]<class T>(T& element, Index row, Index column) {
      element = convert<T>(static_cast<std::int32_t>(values[row][column]));
    });
  } else {
    for_elements(*this, extent.rows, [values]<class T>(T& element, Index row, Index column) {
      const float value = values[row][column];
      element = convert<T>(std::is_same_v<T, Byte> ? std::nearbyint(value) : value);
    });
  }
}

}  // namespace tercel::cpu
