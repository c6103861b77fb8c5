// The other products of integers that processors with 256-bit vectors have.

#include "cpu/micro/byte_product.h"

namespace tercel::cpu::avx2 {
namespace {

void dot_saturating(Integers& sums, Integers inputs, Integers weights) {
  const __m256i pairs = _mm256_maddubs_epi16(__m256i(inputs), __m256i(weights));
  sums += Integers(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  asm("" : "+x"(sums));  // Or g++ puts the additions off, and spills.
}

void dot_vnni(Integers& sums, Integers inputs, Integers weights) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(inputs), "x"(weights));
}

void dot_vnni_of_shorts(Integers& sums, Integers inputs, Integers weights) {
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(inputs), "x"(weights));
}

}  // namespace

// Its ones take a register, and so a row off the tile.
extern constinit const ByteDot saturating_dot = {
    "8-bit", {}, multiply_bytes<dot_saturating, 5>, 128};
extern constinit const ByteDot vnni_dot = {"AVX-VNNI", {}, multiply_bytes<dot_vnni>};
extern constinit const ByteDot vnni_short_dot = {
    "16-bit", {.word_elements = 2}, multiply_bytes<dot_vnni_of_shorts>};

}  // namespace tercel::cpu::avx2
