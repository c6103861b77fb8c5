#include "cpu/micro/kernels.h"

namespace tercel::cpu::TERCEL_ISA {

// Constant, so that no wide instruction runs before the processor has been asked.
extern constinit const Microkernels microkernels = {
    .name = isa_name,
    .lanes = lanes,
    .panel_width = Index{panel_vectors} * lanes,
    .multiply = multiply,
    .dot_products = dot_products,
    .depthwise = depthwise,
    .winograd = winograd,
    .pool = pool,
    .copy = copy,
    .unary = unary,
    .binary = binary,
    .blend = blend,
    .resample = resample,
    .picture_row = picture_row,
    .reduce = reduce,
    .softmax = softmax,
    .layer_norm = layer_norm,
};

}  // namespace tercel::cpu::TERCEL_ISA
