#include "cuda/kernels/hopper/attention.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/text.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/hopper_input.h"
#include "cuda/steps/steps.h"
#include "ops/matmul.h"

namespace tercel::cuda {
namespace {

/// See MaskForm::arranged. Each matrix is padded to whole warps and stretches.
Tensor arranged_mask(const Tensor& mask) {
  const Index queries = mask.shape().end()[-2];
  const Index keys = mask.shape().back();
  Shape shape = mask.shape();
  shape.end()[-2] = round_up(queries, attention_queries);
  shape.back() = round_up(keys, attention_keys);
  const std::vector<float> given = mask.to_vector<float>();
  Tensor arranged({DType::f32, shape});
  auto to = arranged.mutable_values<float>().begin();
  for (Index matrix = 0; matrix < mask.size(); matrix += queries * keys) {
    for (Index query = 0; query < queries; query += attention_queries) {
      for (Index key = 0; key < keys; key += attention_keys) {
        for (int i = 0; i < attention_queries * attention_keys; ++i, ++to) {
          const ScorePlace place = place_of_score(i / 4 % warp_size, i / 4 / warp_size * 4 + i % 4);
          if (query + place.query >= queries || key + place.key >= keys) continue;
          *to = in_powers_of_two(given[matrix + (query + place.query) * keys + key + place.key]);
        }
      }
    }
  }
  return arranged;
}

/// Whether the mask is a constant with an element for each score, and not too large to hold twice.
bool is_worth_arranging(const Value& mask, const Shape& scores) {
  constexpr Index most_elements = Index{1} << 24;
  return mask.constant && mask.rank() >= 2 && mask.size() <= most_elements &&
         rows_of(mask) == scores.end()[-2] && columns_of(mask) == scores.back() &&
         rows_of(mask) * columns_of(mask) >= attention_keys * 2;
}

MaskForm form_of_mask(const View& scores) {
  bool in_pairs = scores.dtype == DType::f16 && scores.strides.back() == 1 &&
                  scores.shape.back() % 2 == 0 && scores.offset % 2 == 0;
  for (Index axis = 0; axis + 1 < scores.rank(); ++axis) {
    if (scores.shape[axis] > 1 && scores.strides[axis] % 2 != 0) in_pairs = false;
  }
  return in_pairs ? MaskForm::pairs : MaskForm::strided;
}

/// What every variant of a node shares.
struct PlannedAttention {
  PlannedAttention(const Node& of, Target& target) : node(of) {
    const Value& output = *node.output();
    const Value& keys = *node.input(1);
    std::vector<Layout> operands = {*output.view, *node.input(0)->view, *keys.view,
                                    *node.input(2)->view};
    if (const Value* mask = node.input(3)) {
      Shape scores = output.shape();
      scores.back() = rows_of(keys);
      if (const Value* by_column = node.input(4)) {
        arguments.mask_form = MaskForm::grid;
        arguments.grid.columns = Divisor(columns_of(*by_column));
        arguments.grid.rows = narrow(scores.back() /= columns_of(*by_column));
        operands.push_back(mask->view->broadcast_to(scores));
        scores.back() = columns_of(*by_column);
        operands.push_back(by_column->view->broadcast_to(scores));
      } else if (is_worth_arranging(*mask, scores)) {
        const Tensor arranged = arranged_mask(mask->constant);
        constant_mask = target.constants.request(arranged);
        operands.push_back(Layout::row_major(arranged.shape()));
        arguments.mask_form = MaskForm::arranged;
      } else {
        operands.push_back(mask->view->broadcast_to(scores));
        arguments.mask_form = form_of_mask(mask->view->with(operands.back()));
        arguments.mask_element = element_of(mask->view->dtype);
      }
    }
    const Stacks stacks(operands);
    arguments.heads = stacks.walk();
    arguments.query_count = narrow(rows_of(output));
    arguments.key_count = narrow(rows_of(keys));
    arguments.key_width = narrow(columns_of(keys));
    arguments.value_width = narrow(columns_of(output));
    arguments.scale = node.as<Attention>()->scale;
    arguments.output = stacks.matrices(0);
    arguments.queries = stacks.matrices(1);
    arguments.keys = stacks.matrices(2);
    arguments.values = stacks.matrices(3);
    if (node.input(3) != nullptr) arguments.mask = stacks.matrices(4);
    if (node.input(4) != nullptr) arguments.grid.by_column = stacks.matrices(5);
  }

  /// Of shared memory, for the terms of a grid.
  int table_bytes(int warps) const {
    if (arguments.mask_form != MaskForm::grid) return 0;
    return warps * attention_queries * arguments.grid.table_stride() *
           narrow(size_of(node.input(4)->view->dtype));
  }

  int stretches() const { return ceil_div(arguments.key_count, attention_keys); }

  int width_from(int least) const {
    return narrow(
        std::bit_ceil<unsigned>(std::max({arguments.key_width, arguments.value_width, least})));
  }

  /// Sets how many queries a block takes, and returns the grid.
  dim3 share_out(int block_queries) {
    arguments.query_tiles = Divisor(ceil_div(arguments.query_count, block_queries));
    return {static_cast<unsigned>(arguments.heads.count * arguments.query_tiles.value())};
  }

  AttentionArguments bound(const Launcher& launcher) const {
    AttentionArguments result = arguments;
    result.queries.data = launcher.address(node.input(0));
    result.keys.data = launcher.address(node.input(1));
    result.values.data = launcher.address(node.input(2));
    result.mask.data = constant_mask ? constant_mask->data : launcher.address(node.input(3));
    result.grid.by_column.data = launcher.address(node.input(4));
    result.output.data = launcher.address(node.output());
    return result;
  }

  const Node& node;
  AttentionArguments arguments{};
  Constant constant_mask;
};

void add_mma_variants(Variants& variants, PlannedAttention planned, const Target& target) {
  const int width = planned.width_from(32);
  const int row_bytes = padded_row(width * narrow(size_of(target.dtype)) / 2) * 2;
  const int query_warps = ceil_div(planned.arguments.query_count, attention_queries);
  const int even_share = ceil_div(query_warps, ceil_div(query_warps, attention_max_warps));
  const auto entry = mma_attention(element_of(target.dtype), width);
  for (const int warps : std::set<int, std::greater<>>{1, 2, 4, even_share}) {
    if (warps == 1 && !variants.empty()) break;
    for (int stages = std::min(planned.stretches(), 2); stages > 0; --stages) {
      planned.arguments.stages = stages;
      const int tiles = (warps * attention_queries + 2 * stages * attention_keys) * row_bytes;
      planned.arguments.grid.table_offset = tiles;
      const Geometry geometry{planned.share_out(warps * attention_queries), warps * warp_size,
                              tiles + planned.table_bytes(warps)};
      if (geometry.shared_bytes > target.gpu.block_shared_bytes) continue;
      variants.push_back({text("mma attention, {} warps, {} stages", warps, stages),
                          [=](const Launcher& launcher) {
                            launcher.launch(entry, geometry, planned.bound(launcher));
                          }});
    }
  }
}

void add_wgmma_variant(Variants& variants, PlannedAttention planned, int teams, int warpgroups,
                       const Gpu& gpu) {
  using namespace hopper;
  const int width = planned.width_from(block_depth);
  const int resident = most_attending_warpgroups(width) / (teams * warpgroups);
  if (resident == 0 || teams > planned.stretches() ||
      (warpgroups - 1) * warpgroup_rows >= planned.arguments.query_count) {
    return;
  }
  constexpr int most_stages = 6;
  constexpr int reserved_for_system = 1024;
  const int barriers = teams * ring_barrier_bytes;
  const int tables = planned.table_bytes(teams * warpgroups * 4);
  const int room = gpu.shared_bytes / resident - reserved_for_system - barriers - tables;
  const int stage_bytes = teams * attention_stage_bytes(width);
  const int stages =
      std::min({room / stage_bytes, ceil_div(planned.stretches(), teams), most_stages});
  if (stages < std::min(ceil_div(planned.stretches(), teams), 2)) return;
  const int team_threads = warpgroups * warpgroup_size;
  const int held =
      std::max(stages * stage_bytes, (teams - 1) * team_threads * attention_results(width) * 4);
  planned.arguments.stages = stages;
  planned.arguments.grid.table_offset = held + barriers;
  const Geometry geometry{planned.share_out(warpgroups * warpgroup_rows), teams * team_threads,
                          held + barriers + tables};
  if (geometry.shared_bytes > gpu.block_shared_bytes) return;
  variants.push_back(
      {text("wgmma attention, {} teams of {}", teams, warpgroups), [=](const Launcher& launcher) {
         const AttentionArguments bound = planned.bound(launcher);
         const WarpgroupAttentionArguments arguments{
             .keys = encode_map(bound.keys, bound.heads, bound.key_count, bound.key_width),
             .values = encode_map(bound.values, bound.heads, bound.key_count, bound.value_width),
             .attention = bound,
             .teams = teams,
             .team_warpgroups = warpgroups,
             .barriers_offset = held};
         launcher.launch(wgmma_attention(width), geometry, arguments);
       }});
}

}  // namespace

bool attention_fits(const Node& node) {
  return std::max(columns_of(*node.input(1)), columns_of(*node.input(2))) <= attention_max_width;
}

Variants attention_variants(const Node& node, Target& target) {
  const PlannedAttention planned(node, target);
  const AttentionArguments& arguments = planned.arguments;
  Variants variants;
  if (target.use_hopper && target.dtype == DType::f16 && arguments.key_width % 2 == 0 &&
      hopper::fits_map(arguments.keys, arguments.heads) &&
      hopper::fits_map(arguments.values, arguments.heads)) {
    for (const int teams : {1, 2, 4}) {
      for (const int warpgroups : {2, 1, 3, 4})
        add_wgmma_variant(variants, planned, teams, warpgroups, target.gpu);
    }
  }
  add_mma_variants(variants, planned, target);
  return variants;
}

}  // namespace tercel::cuda
