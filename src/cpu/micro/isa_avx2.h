#pragma once

// AVX2 with FMA. vector.h says what an instruction set provides.

#include <immintrin.h>

namespace tercel::cpu::avx2 {

inline constexpr const char* isa_name = "AVX2";
inline constexpr int lanes = 8;
inline constexpr int registers = 16;
using Vector = float __attribute__((vector_size(32)));

struct FirstLanes {
  int count;
  explicit FirstLanes(int lane_count) : count(lane_count) {}

  __m256i mask() const {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
  }
};

// Masked stores take dozens of cycles on AMD's cores, so whole vectors go round them.
inline Vector load(const float* from, FirstLanes part) {
  return part.count == lanes ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, part.mask());
}
inline void store(float* to, Vector v, FirstLanes part) {
  part.count == lanes ? _mm256_storeu_ps(to, v) : _mm256_maskstore_ps(to, part.mask(), v);
}

inline Vector multiply_add(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }
inline Vector min(Vector a, Vector b) { return _mm256_min_ps(a, b); }
inline Vector max(Vector a, Vector b) { return _mm256_max_ps(a, b); }

inline Vector zip_low(Vector a, Vector b) {
  return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}
inline Vector zip_high(Vector a, Vector b) {
  return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}

}  // namespace tercel::cpu::avx2
