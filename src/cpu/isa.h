#pragma once

#include "cpu/micro/byte_kernels.h"

namespace tercel::cpu {

/// The best instruction set that this processor runs and the variable TERCEL_CPU_ISA allows.
const Microkernels& chosen_instruction_set();

/// The same among those whose product of bytes it runs too, which may be an older one.
const ByteKernels& chosen_byte_kernels();

}  // namespace tercel::cpu
