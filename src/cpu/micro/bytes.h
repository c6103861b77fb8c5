#pragma once

// Between bytes in memory and lanes of floats. For 8-bit models, an instruction set also provides:
//
//   Integers                       a Vector's worth of 32-bit integers
//   load_bytes, store_bytes        a byte for each lane; stored lanes are already within 0 to 255
//   store_four_rows                the same for four whole vectors; lanes below 0 become 0
//   nearest_integers               ties to even; for lanes below 0, any number that is not above
//   dot(sums, a, b)                adds to each lane the products of the elements in its two words,
//                                  wrapping around; those of 16 bits are signed
//   word_elements, input_bias      its Spelling

#include "cpu/micro/byte_kernels.h"
#include "cpu/micro/kernels.h"
#include "cpu/micro/math.h"

namespace tercel::cpu::TERCEL_ISA {

inline Vector to_floats(Integers v) { return __builtin_convertvector(v, Vector); }

/// NaN becomes 0.
inline void store_saturated(Byte* to, Vector v, FirstLanes part) {
  store_bytes(to, nearest_integers(min(max(v, splat(0)), splat(255))), part);
}

void spell(Spelling spelling, Rows<const Byte> from, Rows<Byte> to, Extent extent);
void interleave_planes(Rows<const Byte> planes, Byte* pixels, Extent extent);
void transform_integer_inputs(const IntegerTiles& given);
void transform_integer_weights(int row, Rows<const std::uint32_t> taps, Rows<std::uint32_t> to,
                               Index words);
void transform_integer_sums(Rows<const float> sums, Rows<float> to, Extent extent);
void depthwise_bytes(const ByteDepthwiseRow& row);
void largest_bytes(const Byte* const* matrices, Index count, Index stride, Rows<Byte> to,
                   Extent extent);
void widen(int zero, Rows<const Byte> from, Rows<float> to, Extent extent);
void requantize(Rows<float> sums, const Requantization& to, Extent extent);
void narrow(Rows<const float> from, Rows<Byte> to, Extent extent);
void quantize(float scale, float zero, Rows<const float> from, Rows<Byte> to, Extent extent);
Span span_of(Rows<const float> values, Extent extent);

}  // namespace tercel::cpu::TERCEL_ISA
