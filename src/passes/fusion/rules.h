#pragma once

// The rewrites that `fuse` applies. All work on lowered operators.

#include "graph/graph.h"
#include "passes/repertoire.h"

namespace tercel::fusion {

// views.cpp
bool drop_idle_node(Graph& graph, Node& node);
bool merge_views(Graph& graph, Node& node);
bool slice_before_reshape(Graph& graph, Node& node);
bool rejoin_slices_in_concat(Graph& graph, Node& node);
bool reuse_shorter_concat(Graph& graph, Node& node);

// activations.cpp
bool merge_affine_steps(Graph& graph, Node& node);
bool hoist_scale_out_of_product(Graph& graph, Node& node);
bool recognise_gated_activation(Graph& graph, Node& node);

// transformers.cpp
bool recognise_layer_norm(Graph& graph, Node& node);
bool fuse_scale_into_layer_norm(Graph& graph, Node& node);
bool fuse_scale_into_matmul(Graph& graph, Node& node);
bool hoist_row_factors_into_matmul(Graph& graph, Node& node);
bool recognise_attention(Graph& graph, Node& node);
bool keep_mask_in_terms(Graph& graph, Node& node);

// layers.cpp
bool fold_constant_into_layer(Graph& graph, Node& node);
bool fuse_activation_into_layer(Graph& graph, Node& node);
bool fuse_residual_into_layer(Graph& graph, Node& node);
bool hoist_epilogue_over_views(Graph& graph, Node& node);
bool merge_sibling_layers(Graph& graph, Node& node);
bool merge_summed_layers(Graph& graph, Node& node);

// transposes.cpp
bool split_before_transpose(Graph& graph, Node& node);
bool combine_before_transpose(Graph& graph, Node& node);
bool flatten_patches(Graph& graph, Node& node);

// rows.cpp
bool rearrange_rows_before_linear(Graph& graph, Node& node);
bool gather_rolled_rows(Graph& graph, Node& node);

// integer_layers.cpp
template <Repertoire Kernels>
bool fuse_layer_between_bytes(Graph& graph, Node& node);
template <Repertoire Kernels>
bool fuse_layer_after_bytes(Graph& graph, Node& node);

// conversions.cpp
bool add_bytes(Graph& graph, Node& node);
bool spell_out_quantize(Graph& graph, Node& node);
bool spell_out_round_to_grid(Graph& graph, Node& node);
bool spell_out_convert(Graph& graph, Node& node);
bool spell_out_dequantize(Graph& graph, Node& node);

// thin_layers.cpp
bool split_filters_into_rows(Graph& graph, Node& node);

// lines.cpp
template <Repertoire Kernels>
bool spell_out_log_softmax(Graph& graph, Node& node);
template <Repertoire Kernels>
bool split_long_lines(Graph& graph, Node& node);

// chains.cpp
bool slice_before_pointwise(Graph& graph, Node& node);
bool chain_pointwise(Graph& graph, Node& node);

}  // namespace tercel::fusion
