#pragma once

// Whatever the compiler targets by default. vector.h says what an instruction set provides.

#include "cpu/micro/four_lanes.h"

namespace tercel::cpu::portable {

inline constexpr const char* isa_name = "portable";
inline constexpr int registers = 16;

inline Vector multiply_add(Vector a, Vector b, Vector c) { return a * b + c; }
inline Vector min(Vector a, Vector b) { return a < b ? a : b; }
inline Vector max(Vector a, Vector b) { return a > b ? a : b; }

}  // namespace tercel::cpu::portable
