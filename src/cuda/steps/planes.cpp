#include "cuda/steps/planes.h"

#include "cuda/steps/describe.h"
#include "ops/conv.h"

namespace tercel::cuda {

void add_by_planes(Variants& variants, const Node& node, PlaneFold fold, PlaneArguments planned,
                   const Constant& weights) {
  constexpr Index most_shared_bytes = 48 << 10;
  constexpr int longest_window = 128;
  const Value& output = *node.output();
  const Element element = element_of(output.view->dtype);
  const Index channels = output.shape()[1];
  const auto slides = [](const Sliding& axis) {
    return axis.stride == 1 && axis.dilation == 1 && axis.kernel.value() <= longest_window;
  };
  if (!is_float(element) || !slides(planned.rows) || !slides(planned.columns)) return;
  const int taps = planned.rows.kernel.value() * planned.columns.kernel.value();
  if (taps < (channels <= 4 ? 9 : 81)) return;

  planned.channels = Divisor(channels);
  planned.down = Divisor(ceil_div(planned.rows.output.value(), plane_tile_height));
  planned.across = Divisor(ceil_div(planned.columns.output.value(), plane_tile_width));
  planned.window_pitch = Divisor(round_up(planned.columns.kernel.value(), plane_run));
  planned.patch_pitch = Divisor(planned.window_pitch.value() + plane_tile_width);
  planned.input = pixels_of(node, node.input(data_input));
  planned.residual = pixels_of(node, node.input(residual_input));
  planned.output = pixels_of(node, &output);
  const Index bytes = (planned.patch_floats() + planned.window_floats()) * Index{sizeof(float)};
  if (bytes > most_shared_bytes) return;

  const dim3 grid(output.shape()[0] * channels * planned.down.value() * planned.across.value());
  const Geometry geometry{grid, plane_threads, narrow(bytes)};
  const auto launch = [=, &node, entry = fold_planes(fold, element)](const Launcher& launcher) {
    PlaneArguments arguments = planned;
    if (weights) arguments.weights = reinterpret_cast<const float*>(weights->data);
    arguments.input.data = launcher.address(node.input(data_input));
    arguments.residual.data = launcher.address(node.input(residual_input));
    arguments.output.data = launcher.address(node.output());
    launcher.launch(entry, geometry, arguments);
  };
  variants.push_back({"a channel at a time", launch});
}

}  // namespace tercel::cuda
