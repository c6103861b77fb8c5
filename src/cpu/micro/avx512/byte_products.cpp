// VNNI's product of 16-bit integers, which does half as much in a step as that of bytes.

#include "cpu/micro/byte_product.h"

namespace tercel::cpu::avx512 {
namespace {

void dot_of_shorts(Integers& sums, Integers inputs, Integers weights) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
}

}  // namespace

extern constinit const ByteDot short_dot = {
    "16-bit", {.word_elements = 2}, multiply_bytes<dot_of_shorts>};

}  // namespace tercel::cpu::avx512
