#include "cuda/kernels/fit_grid.h"

#include "cuda/steps/describe.h"
#include "cuda/steps/steps.h"

namespace tercel::cuda {

Variants fit_grid_variants(const Node& node, const Target& target) {
  const View& input = node.input(0)->view.value();
  const View& output = node.output()->view.value();
  const Index rows = input.shape[0];
  const Index row_stride = rows > 1 ? input.strides[0] : 0;
  Loops loops({input.sliced(0, 0, 1)});
  const Index innermost = loops.rank() - 1;
  loops.arrange(innermost, innermost);
  const FitGridArguments planned{
      .walk = loops.walk(),
      .run_starts = loops.run_starts(),
      .run_axis_size = loops.run_axis_size(),
      .input = loops.strided(0, input.dtype, loops.stride(0, innermost), row_stride),
      .input_row_stride = narrow(row_stride),
      .output_row_stride = narrow(output.strides[0]),
      .zero_offset = narrow(output.strides[1])};
  // Each block ends in three atomic operations on one address, so there are few of them.
  const Index row_blocks = std::min(ceil_div(planned.walk.count, fit_grid_threads),
                                    ceil_div(2 * target.gpu.multiprocessors, rows));
  const Geometry geometry{dim3(row_blocks, rows), fit_grid_threads};
  const auto launch = [&node, planned, geometry](const Launcher& launcher) {
    FitGridArguments arguments = planned;
    arguments.input.data = launcher.address(node.input(0));
    arguments.output = static_cast<float*>(launcher.address(node.output()));
    arguments.extremes = reinterpret_cast<RowExtremes*>(launcher.scratch);
    launcher.launch(fit_grid(), geometry, arguments);
  };
  return {{"fit grid", launch, rows * Index{sizeof(RowExtremes)}}};
}

}  // namespace tercel::cuda
