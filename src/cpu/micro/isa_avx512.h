#pragma once

// AVX-512. vector.h says what an instruction set provides.

// g++ 12 takes the "undefined" operands inside its own intrinsics for mistakes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

namespace tercel::cpu::avx512 {

inline constexpr const char* isa_name = "AVX-512";
inline constexpr int lanes = 16;
inline constexpr int registers = 32;
using Vector = float __attribute__((vector_size(64)));

struct FirstLanes {
  __mmask16 mask;
  explicit FirstLanes(int count) : mask(static_cast<__mmask16>((1U << count) - 1)) {}
};

inline Vector load(const float* from, FirstLanes part) {
  return _mm512_maskz_loadu_ps(part.mask, from);
}
inline void store(float* to, Vector v, FirstLanes part) { _mm512_mask_storeu_ps(to, part.mask, v); }

inline Vector multiply_add(Vector a, Vector b, Vector c) { return _mm512_fmadd_ps(a, b, c); }
inline Vector min(Vector a, Vector b) { return _mm512_min_ps(a, b); }
inline Vector max(Vector a, Vector b) { return _mm512_max_ps(a, b); }

inline Vector zip_low(Vector a, Vector b) {
  const __m512i picks = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  return _mm512_permutex2var_ps(a, picks, b);
}
inline Vector zip_high(Vector a, Vector b) {
  const __m512i picks =
      _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
  return _mm512_permutex2var_ps(a, picks, b);
}

}  // namespace tercel::cpu::avx512
