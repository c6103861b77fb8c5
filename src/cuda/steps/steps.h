#pragma once

// For each lowered operator, the ways in which the GPU can run it. This folder turns nodes into
// kernels' arguments and grids; it calls no CUDA function until a variant is launched.

#include "cuda/kernel.h"

namespace tercel::cuda {

// layer.cpp: a chain that starts with a Conv, a QuantizedConv or a Linear, or with the quantising
// of a picture for one.
bool is_layer_chain(Chain chain, const Target& target);
std::size_t layer_accepts(Chain chain, const Target& target);
bool layer_reads_any_layout(Chain chain, const Target& target);
bool layer_writes_any_layout(Chain chain, const Target& target);
Variants layer_variants(Chain chain, Target& target);

// pool.cpp
Variants pool_variants(const Node& node, const Target& target);
Variants resample_variants(const Node& node, Target& target);

// pointwise.cpp
Variants pointwise_variants(const Node& node);

// along_axis.cpp: an AlongAxis, or a mean with the dequantising before it.
bool is_mean_of_bytes(Chain chain);
Variants along_axis_variants(Chain chain, Target& target);

// exact.cpp
Variants integer_variants(const Node& node);
Variants accumulate_variants(const Node& node);

// indexed.cpp
Variants gather_variants(const Node& node);
Variants scatter_variants(const Node& node);
Variants sample_variants(const Node& node);

// rank.cpp
Variants rank_variants(const Node& node, const Target& target);

// fit_grid.cpp
Variants fit_grid_variants(const Node& node, const Target& target);

// select_boxes.cpp
Variants select_boxes_variants(const Node& node);

// matrices.cpp
Variants matmul_variants(const Node& node, const Target& target);

// attention.cpp
bool attention_fits(const Node& node);
Variants attention_variants(const Node& node, Target& target);

}  // namespace tercel::cuda
