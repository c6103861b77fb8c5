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

inline Vector load(const float* from, FirstLanes part) {
  return part.count == lanes ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, part.mask());
}

// A masked store takes dozens of cycles on AMD's cores.
inline void store_few(float* to, Vector v, int count) {
  __m128 rest = _mm256_castps256_ps128(v);
  if ((count & 4) != 0) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(v, 1);
  }
  if ((count & 2) != 0) {
    _mm_storel_pi(reinterpret_cast<__m64*>(to + (count & 4)), rest);
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((count & 1) != 0) _mm_store_ss(to + count - 1, rest);
}
inline void store(float* to, Vector v, FirstLanes part) {
  part.count == lanes ? _mm256_storeu_ps(to, v) : store_few(to, v, part.count);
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
