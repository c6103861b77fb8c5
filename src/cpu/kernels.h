#pragma once

// The kernels for nodes other than layers (layers/chains.h).

#include "cpu/kernel.h"

namespace tercel::cpu {

std::unique_ptr<CpuKernel> compile_pointwise(const Target& target, const Node& node);
std::unique_ptr<CpuKernel> compile_along_axis(const Target& target, const Node& node);
std::unique_ptr<CpuKernel> compile_matmul(const Target& target, const Node& node);
std::unique_ptr<CpuKernel> compile_attention(const Target& target, const Node& node);
std::unique_ptr<CpuKernel> compile_select_boxes(const Target& target, const Node& node);
std::unique_ptr<CpuKernel> compile_integers(const Target& target, const Node& node);
std::unique_ptr<CpuKernel> compile_accumulate(const Target& target, const Node& node);
std::unique_ptr<CpuKernel> compile_gather(const Target& target, const Node& node);
std::unique_ptr<CpuKernel> compile_scatter(const Target& target, const Node& node);
std::unique_ptr<CpuKernel> compile_rank(const Target& target, const Node& node);
std::unique_ptr<CpuKernel> compile_sample(const Target& target, const Node& node);
std::unique_ptr<CpuKernel> compile_roi_align(const Target& target, const Node& node);

/// A Pointwise, and an AlongAxis that reduces its result.
bool starts_with_steps_and_reduction(Chain chain);
std::unique_ptr<CpuKernel> compile_steps_and_reduction(const Target& target, Chain chain);

}  // namespace tercel::cpu
