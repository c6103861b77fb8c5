#pragma once

// AArch64's NEON. vector.h says what an instruction set provides.

#include <arm_neon.h>

#include "cpu/micro/four_lanes.h"

namespace tercel::cpu::neon {

inline constexpr const char* isa_name = "NEON";
inline constexpr int registers = 32;

inline Vector multiply_add(Vector a, Vector b, Vector c) { return vfmaq_f32(c, a, b); }
inline Vector min(Vector a, Vector b) { return vminq_f32(a, b); }
inline Vector max(Vector a, Vector b) { return vmaxq_f32(a, b); }

// bytes.h says what the rest is for. Only `dot` needs Armv8.2's dot product.

inline constexpr const char* dot_name = "sdot";
inline constexpr int word_elements = 4;
inline constexpr int input_bias = 128;

inline Integers nearest_integers(Vector v) { return vcvtnq_s32_f32(v); }

inline void dot(Integers& sums, Integers inputs, Integers weights) {
  asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b"
      : "+w"(sums)
      : "w"(inputs), "w"(weights));
}

}  // namespace tercel::cpu::neon
