#include "passes/fusion/rules.h"
#include "passes/keep_bytes.h"
#include "passes/pipeline.h"
#include "passes/rewrite.h"

namespace tercel {
namespace {

template <Repertoire Kernels>
void fuse_for(Graph& graph) {
  using namespace fusion;
  change_bodies(graph, fuse_for<Kernels>);

  rewrite(graph, {spell_out_log_softmax<Kernels>});

  // Exporters spell many functions out. Find them while their parts are still separate nodes.
  rewrite(graph, {drop_idle_node, merge_views, merge_affine_steps, hoist_scale_out_of_product,
                  recognise_gated_activation, recognise_layer_norm, fuse_scale_into_layer_norm,
                  fuse_scale_into_matmul, hoist_row_factors_into_matmul});
  rewrite(graph, {recognise_attention, fold_constant_into_layer, fuse_activation_into_layer,
                  fuse_residual_into_layer, hoist_epilogue_over_views, combine_before_transpose,
                  rearrange_rows_before_linear});
  rewrite(graph, {flatten_patches, split_before_transpose, gather_rolled_rows, merge_views,
                  slice_before_reshape, keep_mask_in_terms});

  // Layers have their epilogues now, so the conversions around them are in plain sight.
  keep_bytes(graph);
  rewrite(graph, {fuse_layer_between_bytes<Kernels>});
  rewrite(graph, {fuse_layer_after_bytes<Kernels>, add_bytes});
  rewrite(graph,
          {spell_out_quantize, spell_out_dequantize, spell_out_round_to_grid, spell_out_convert});

  rewrite(graph, {merge_summed_layers});
  rewrite(graph, {merge_sibling_layers, rejoin_slices_in_concat, reuse_shorter_concat,
                  split_long_lines<Kernels>, split_filters_into_rows});
  rewrite(graph, {slice_before_pointwise, chain_pointwise, drop_idle_node});
}

}  // namespace

void fuse(Graph& graph, Repertoire kernels) {
  using enum Repertoire;
  kernels == wide ? fuse_for<wide>(graph) : fuse_for<narrow>(graph);
}

}  // namespace tercel
