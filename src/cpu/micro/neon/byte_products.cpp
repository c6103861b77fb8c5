// The products of bytes for cores from before Armv8.2's dot product, such as the Cortex-A53, A57
// and A72.

#include "cpu/micro/byte_product.h"

namespace tercel::cpu::neon {
namespace {

void dot_of_shorts(Integers& sums, Integers inputs, Integers weights) {
  const int16x8_t a = vreinterpretq_s16_s32(inputs);
  const int16x8_t b = vreinterpretq_s16_s32(weights);
  sums = vaddq_s32(sums,
                   vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)));
}

/// Two products fit 16 bits together, unless all four factors are -128.
void dot_of_bytes(Integers& sums, Integers inputs, Integers weights) {
  const int8x16_t a = vreinterpretq_s8_s32(inputs);
  const int8x16_t b = vreinterpretq_s8_s32(weights);
  sums =
      vpadalq_s16(sums, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
}

}  // namespace

// Their products take registers, and so a row off the tile.
extern constinit const ByteDot short_dot = {
    "16-bit", {.word_elements = 2}, multiply_bytes<dot_of_shorts, 5>};
extern constinit const ByteDot paired_dot = {
    "8-bit", {.input_bias = 128}, multiply_bytes<dot_of_bytes, 5>, 255};

}  // namespace tercel::cpu::neon
