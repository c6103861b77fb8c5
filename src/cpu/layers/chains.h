#pragma once

// Which layers run as one kernel, and by which methods.

#include "cpu/kernel.h"

namespace tercel::cpu {

/// How many of the chain's leading nodes are layers that run best together. Zero if the first is
/// not a layer.
std::size_t fusable_layers(const Target& target, Chain chain);

/// Whether this is a layer of so few channels that it should read its input as it lies.
bool is_first_layer(const Node& node);

/// Whether its kernel writes any layout, and so a model's output with no copy.
bool is_last_layer(const Node& node);

std::unique_ptr<CpuKernel> compile_layers(const Target& target, Chain chain);

}  // namespace tercel::cpu
