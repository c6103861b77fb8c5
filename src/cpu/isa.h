#pragma once

#include <vector>

#include "cpu/micro/microkernels.h"

namespace tercel::cpu {

/// The instruction sets that this processor runs, from the portable one to the best.
std::vector<const Microkernels*> supported_instruction_sets();

/// The best of them that the environment variable TERCEL_CPU_ISA allows.
const Microkernels& chosen_instruction_set();

}  // namespace tercel::cpu
