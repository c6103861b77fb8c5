// A layer with a few outputs fills only a few of the columns that kernels compute together.

#include "ops/builder.h"
#include "ops/conv.h"
#include "passes/fusion/rules.h"
#include "passes/rewrite.h"

namespace tercel::fusion {

/// A large window with few filters, as ends many networks that make pictures -> a layer that has
/// each row of each filter as a filter of its own, and one that only adds up their results.
bool split_filters_into_rows(Graph& graph, Node& node) {
  constexpr Index most_filters = 32;
  constexpr Index fewest_channels = 16;
  constexpr Index fewest_taps = 49;
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || conv->groups != 1 || !node.has_fixed_types()) return false;
  Value* weights = node.input(weights_input);
  const Shape& shape = weights->shape();
  if (shape.size() != 4 || !weights->constant) return false;
  const std::vector<WindowAxis> axes = conv->window.resolve(node.input(data_input)->shape(), shape);
  const WindowAxis& rows = axes[0];
  const WindowAxis& columns = axes[1];
  const Index filters = shape[0] * rows.kernel;
  if (filters > most_filters || shape[1] < fewest_channels || tap_count(axes) < fewest_taps ||
      rows.kernel == 1 || columns.kernel == 1 || rows.stride > 1) {
    return false;
  }

  Conv across;
  across.window = {.kernel = {1, columns.kernel},
                   .strides = {1, columns.stride},
                   .dilations = {1, columns.dilation},
                   .pads = {0, columns.pad_begin, 0, columns.pad_end}};
  Conv down = *conv;
  down.window = {.kernel = {rows.kernel, 1},
                 .dilations = {rows.dilation, 1},
                 .pads = {rows.pad_begin, 0, rows.pad_end, 0}};
  std::vector<float> picks(filters * filters);
  for (Index i = 0; i < filters; ++i)
    picks[(i / rows.kernel * filters + i) * rows.kernel + i % rows.kernel] = 1;

  Builder b(graph, node);
  Values inputs = node.inputs;
  Value* by_rows = b.reshape(b.move_axis(weights, 2, 1), {filters, shape[1], 1, columns.kernel});
  inputs[data_input] = b.add(across, {inputs[data_input], by_rows});
  inputs[weights_input] =
      b.constant(Tensor::from({shape[0], filters, rows.kernel, 1}, picks).cast(weights->dtype()));
  return replace_node(graph, node, b.add(down, inputs));
}

}  // namespace tercel::fusion
