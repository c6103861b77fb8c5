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

}  // namespace tercel::cpu::neon
