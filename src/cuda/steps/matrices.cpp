#include <algorithm>

#include "base/text.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/steps.h"
#include "ops/matmul.h"

namespace tercel::cuda {

Variants matmul_variants(const Node& node, const Target& target) {
  const Value& output = *node.output();
  const Stacks stacks({*output.view, *node.input(0)->view, *node.input(1)->view});
  const Index row_tiles = ceil_div(rows_of(output), matmul_tile);
  MatMulArguments planned{.stack = stacks.walk(),
                          .row_tiles = Divisor(row_tiles),
                          .stack_tiles = Divisor(stacks.walk().count * row_tiles),
                          .rows = narrow(rows_of(output)),
                          .columns = narrow(columns_of(output)),
                          .depth = narrow(columns_of(*node.input(0))),
                          .scale = node.as<MatMul>()->scale,
                          .left = stacks.matrices(1),
                          .right = stacks.matrices(2),
                          .output = stacks.matrices(0)};
  const bool by_rows = (planned.columns == 1 || planned.right.column_stride == 1) &&
                       (planned.depth == 1 || planned.right.row_stride % 8 == 0);
  const bool is_half = target.dtype == DType::f16;
  const Index tiles = planned.stack_tiles.value() * ceil_div(Index{planned.columns}, matmul_tile);
  const auto entry = is_half ? half_matmul(by_rows) : fp32_matmul();
  const auto in_pieces = [&](Index wanted) {
    planned.piece_depth = narrow(round_up(ceil_div(Index{planned.depth}, wanted), matmul_tile));
    const int pieces = ceil_div(planned.depth, planned.piece_depth);
    const Geometry geometry{dim3(tiles, pieces),
                            is_half ? half_matmul_threads : fp32_matmul_threads};
    const auto launch = [=, &node](const Launcher& launcher) {
      MatMulArguments arguments = planned;
      arguments.left.data = launcher.address(node.input(0));
      arguments.right.data = launcher.address(node.input(1));
      arguments.output.data = launcher.address(node.output());
      arguments.partial_sums = reinterpret_cast<float*>(launcher.scratch);
      launcher.launch(entry, geometry, arguments);
      if (pieces == 1) return;
      launcher.launch(add_up_pieces(is_half ? Element::f16 : Element::f32),
                      Geometry::covering(planned.piece_size(), half_matmul_threads), arguments);
    };
    return Variant{
        text("{} matmul{}", is_half ? "mma" : "fp32", pieces > 1 ? text(", split {}", pieces) : ""),
        launch, pieces > 1 ? Index{pieces} * planned.piece_size() * Index{sizeof(float)} : 0};
  };
  Variants variants = {in_pieces(1)};
  const Index pieces = std::min({Index{64}, 2 * target.gpu.multiprocessors / tiles,
                                 Index{planned.depth} / (2 * matmul_tile)});
  if (pieces > 2) variants.push_back(in_pieces(pieces));
  return variants;
}

}  // namespace tercel::cuda
