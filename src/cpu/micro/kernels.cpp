#include "cpu/micro/kernels.h"

#include "cpu/micro/byte_product.h"

namespace tercel::cpu::TERCEL_ISA {

// Constant, so that no wide instruction runs before the processor has been asked.
extern constinit const Microkernels microkernels = {
    .name = isa_name,
    .lanes = lanes,
    .panel_width = Index{panel_vectors} * lanes,
    .multiply = multiply,
    .deliver = deliver,
    .dot_products = dot_products,
    .combine_rows = combine_rows,
    .depthwise = depthwise,
    .winograd = winograd,
    .pool = pool,
    .copy = copy,
    .unary = unary,
    .binary = binary,
    .widen = widen,
    .narrow = narrow,
    .quantize = quantize,
    .span_of = span_of,
    .widen_halves = widen_halves,
    .narrow_to_halves = narrow_to_halves,
    .blend = blend,
    .resample = resample,
    .weighted_sum = weighted_sum,
    .picture_row = picture_row,
    .filter_pixels = filter_pixels,
    .reduce = reduce,
    .find_best = find_best,
    .softmax = softmax,
    .log_softmax = log_softmax,
    .exponentiate = exponentiate,
    .layer_norm = layer_norm,
};

extern constinit const ByteKernels byte_kernels = {
    .lanes = lanes,
    .panel_width = Index{panel_vectors} * lanes,
    .spell = spell,
    .interleave = interleave_planes,
    .depthwise = depthwise_bytes,
    .largest = largest_bytes,
    .requantize = requantize,
    .winograd = {transform_integer_inputs, transform_integer_weights, transform_integer_sums},
};

extern constinit const ByteDot byte_dot = {
    dot_name, {word_elements, input_bias}, multiply_bytes<dot>};

}  // namespace tercel::cpu::TERCEL_ISA
