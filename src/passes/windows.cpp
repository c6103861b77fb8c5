#include "passes/windows.h"

#include <algorithm>
#include <limits>

#include "ops/builder.h"
#include "ops/conv.h"
#include "ops/pool.h"
#include "ops/reference.h"
#include "ops/views.h"
#include "passes/rewrite.h"

namespace tercel {
namespace {

/// The window of a Conv or Pool node whose types are fixed, axis by axis. Empty for other nodes.
std::vector<WindowAxis> window_axes(const Node& node) {
  if (!node.has_fixed_types()) return {};
  if (const auto* pool = node.as<Pool>()) return pool->window.resolve(node.input(0)->shape());
  const auto* conv = node.as<Conv>();
  if (conv == nullptr) return {};
  return conv->window.resolve(node.input(0)->shape(), node.input(weights_input)->shape());
}

/// The operator of a Conv or Pool node, with another window.
std::shared_ptr<const Operator> with_window(const Node& node, const std::vector<WindowAxis>& axes,
                                            bool pads_are_zeros) {
  Window window;
  for (const WindowAxis& axis : axes) {
    window.kernel.push_back(axis.kernel);
    window.strides.push_back(axis.stride);
    window.dilations.push_back(axis.dilation);
    window.pads.push_back(axis.pad_begin);
  }
  for (const WindowAxis& axis : axes) window.pads.push_back(axis.pad_end);
  if (const auto* conv = node.as<Conv>()) {
    const auto changed = std::make_shared<Conv>(*conv);
    changed->window = window;
    return changed;
  }
  const auto changed = std::make_shared<Pool>(*node.as<Pool>());
  window.ceil_mode = changed->window.ceil_mode && changed->window.auto_pad == AutoPad::none;
  changed->window = window;
  changed->pads_are_zeros = pads_are_zeros;
  return changed;
}

/// The node's operator with another window, on other inputs.
Value* slide(Builder& b, const std::vector<WindowAxis>& axes, const Values& inputs) {
  const auto* pool = b.origin().as<Pool>();
  return b.add_node(with_window(b.origin(), axes, pool != nullptr && pool->pads_are_zeros), inputs)
      .front();
}

bool changes_nothing(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
}

/// Slides the window of all axes but the first over each plane: [N, C, D, ...] as [N * D, C, ...].
Value* slide_over_planes(Builder& b, const std::vector<WindowAxis>& axes, Values inputs) {
  const Shape planes{inputs[0]->shape()[0], inputs[0]->shape()[2]};
  inputs[0] = b.merge_axes(b.move_axis(inputs[0], 2, 1), 0, 2);
  return b.move_axis(b.split_axis(slide(b, {axes.begin() + 1, axes.end()}, inputs), 0, planes), 1,
                     2);
}

/// Slides the window of the first axis alone, with each plane as one row of pixels.
Value* slide_over_depth(Builder& b, const WindowAxis& depth, Values inputs) {
  const Shape plane(inputs[0]->shape().begin() + 3, inputs[0]->shape().end());
  for (Value*& input : inputs) {
    if (input != nullptr && input->rank() > 4) input = b.merge_axes(input, 3, input->rank());
  }
  return b.split_axis(slide(b, {depth, WindowAxis()}, inputs), 3, plane);
}

/// The planes of `x` that one tap of the first axis reads, with zeros for the padding.
Value* planes_of_tap(Builder& b, Value* x, const WindowAxis& axis, Index tap) {
  const Index offset = tap * axis.dilation - axis.pad_begin;
  const auto outputs_before = [&](Index plane) {
    return std::min(ceil_div(std::max<Index>(plane - offset, 0), axis.stride), axis.output);
  };
  const Index first = outputs_before(0);
  const Index last = outputs_before(axis.input);
  Value* inside = b.slice(x, 2, first * axis.stride + offset, last - first, axis.stride);
  return b.pad(inside, 2, first, axis.output - last, b.filled(0, x->dtype()));
}

Value* convolve_planes(Builder& b, const Node& node, const std::vector<WindowAxis>& axes) {
  Values planes;
  Values filters;
  for (Index tap = 0; tap < axes[0].kernel; ++tap) {
    planes.push_back(planes_of_tap(b, node.input(data_input), axes[0], tap));
    filters.push_back(b.split_axis(b.slice(node.input(weights_input), 2, tap, 1), 2, {}));
  }
  Value* bias = node.input(bias_input);
  if (node.as<Conv>()->groups == 1)
    return slide_over_planes(b, axes, {b.concat(planes, 1), b.concat(filters, 1), bias});

  // As more channels, the taps would make a depthwise layer a grouped one, which is slower.
  Value* sum = nullptr;
  for (std::size_t tap = 0; tap < planes.size(); ++tap) {
    sum = b.plus(
        slide_over_planes(b, axes, {planes[tap], filters[tap], std::exchange(bias, nullptr)}), sum);
  }
  return sum;
}

bool is_on_floats(const Node& node) {
  const auto is_alike = [&](const Value* x) {
    return x == nullptr || (x->dtype() == node.output()->dtype() && x->size() > 0);
  };
  return is_kernel_float(node.output()->dtype()) && std::ranges::all_of(node.inputs, is_alike);
}

}  // namespace

bool is_filled_with(const Value* value, double fill) {
  return value->constant &&
         std::ranges::all_of(reals(value->constant), [&](double x) { return x == fill; });
}

/// window(concat(padding, x, padding)) -> window(x), with more padding of its own.
bool fold_padding_into_window(Graph& graph, Node& node) {
  const auto* concat = producer_as<Concat>(node.input(0));
  std::vector<WindowAxis> axes = concat != nullptr ? window_axes(node) : std::vector<WindowAxis>();
  if (axes.empty() || concat->axis < 2) return false;
  const auto* pool = node.as<Pool>();
  const bool is_max = pool != nullptr && pool->kind == PoolKind::max;
  const bool is_padded = std::ranges::any_of(
      axes, [](const WindowAxis& axis) { return axis.pad_begin + axis.pad_end > 0; });

  for (const bool zeros : {true, false}) {
    if ((!zeros && !is_max) || (pool != nullptr && is_padded && pool->pads_are_zeros != zeros))
      continue;
    const double fill = zeros ? 0 : -std::numeric_limits<double>::infinity();
    std::span<Value* const> parts = node.input(0)->producer->inputs;
    const Index before =
        is_filled_with(parts.front(), fill) ? parts.front()->shape()[concat->axis] : 0;
    const Index after =
        is_filled_with(parts.back(), fill) ? parts.back()->shape()[concat->axis] : 0;
    if (before + after == 0 || parts.size() != (before > 0 && after > 0 ? 3 : 2)) continue;
    WindowAxis& axis = axes[concat->axis - 2];
    axis.pad_begin += before;
    axis.pad_end += after;
    // A pool's every window must hold some of the input.
    if (pool != nullptr &&
        (std::max(axis.pad_begin, axis.pad_end) >= axis.kernel || axis.dilation > 1))
      return false;

    Node folded = node;
    folded.op = with_window(node, axes, zeros);
    folded.inputs[0] = parts[before > 0 ? 1 : 0];
    if (folded.op->infer(folded.operands())->front() != node.output()->type) return false;
    node.op = folded.op;
    graph.set_input(node, 0, folded.inputs[0]);
    return true;
  }
  return false;
}

/// Drops the taps of a convolution that only ever read padding, as most do where the dilation is
/// larger than the feature map.
bool drop_idle_taps(Graph& graph, Node& node) {
  if (!node.as<Conv>() || !node.has_fixed_types() || !node.input(weights_input)->constant)
    return false;
  std::vector<WindowAxis> axes = window_axes(node);
  for (Index i = 0; i < std::ssize(axes); ++i) {
    WindowAxis& axis = axes[i];
    const Index travel = (axis.output - 1) * axis.stride;
    Index first = 0;
    while (axis.kernel > 1 && axis.pad_begin >= axis.dilation && axis.pad_begin > travel) {
      axis.pad_begin -= axis.dilation;
      --axis.kernel;
      ++first;
    }
    const Index kept = axis.kernel;
    while (axis.kernel > 1 && axis.pad_end >= axis.dilation &&
           (axis.kernel - 1) * axis.dilation - axis.pad_begin >= axis.input) {
      axis.pad_end -= axis.dilation;
      --axis.kernel;
    }
    if (first == 0 && axis.kernel == kept) continue;
    Value* weights =
        Builder(graph, node).slice(node.input(weights_input), 2 + i, first, axis.kernel);
    node.op = with_window(node, axes, false);
    graph.set_input(node, weights_input, weights);
    return true;
  }
  return false;
}

/// A window over one axis -> the same over a picture of one row.
bool lift_window_to_two_axes(Graph& graph, Node& node) {
  std::vector<WindowAxis> axes = window_axes(node);
  if (axes.size() != 1) return false;
  axes.insert(axes.begin(), WindowAxis());
  Builder b(graph, node);
  Values inputs = node.inputs;
  for (Value*& input : inputs) {
    if (input != nullptr && input->rank() == 3)
      input = b.split_axis(input, 2, {1, input->shape()[2]});
  }
  return replace_node(graph, node, b.merge_axes(slide(b, axes, inputs), 2, 4));
}

/// A window over three axes or more -> windows over fewer. A pool's axes are independent, and a
/// convolution's taps along the first become channels.
bool fold_depth_into_batch(Graph& graph, Node& node) {
  constexpr Index most_taps = 64;
  const std::vector<WindowAxis> axes = window_axes(node);
  if (axes.size() < 3 || !is_on_floats(node) || (node.as<Conv>() && axes[0].kernel > most_taps))
    return false;
  Builder b(graph, node);
  if (std::all_of(axes.begin() + 1, axes.end(), changes_nothing)) {
    return replace_node(graph, node, slide_over_depth(b, axes[0], node.inputs));
  }
  if (node.as<Conv>()) return replace_node(graph, node, convolve_planes(b, node, axes));
  Value* y = slide_over_planes(b, axes, node.inputs);
  return replace_node(graph, node,
                      changes_nothing(axes[0]) ? y : slide_over_depth(b, axes[0], {y}));
}

/// An average over large windows that tile the picture -> reductions, in which many threads share
/// each sum.
bool reduce_large_windows(Graph& graph, Node& node) {
  constexpr Index least_taps = 100;
  const auto* pool = node.as<Pool>();
  const std::vector<WindowAxis> axes = window_axes(node);
  const auto tiles = [](const WindowAxis& axis) {
    return (axis.stride == axis.kernel || axis.output == 1) && axis.dilation == 1 &&
           axis.pad_begin == 0 && axis.output * axis.kernel <= axis.input;
  };
  if (pool == nullptr || pool->kind != PoolKind::average || axes.size() != 2 ||
      !is_on_floats(node) || tap_count(axes) < least_taps || !std::ranges::all_of(axes, tiles)) {
    return false;
  }
  Builder b(graph, node);
  Value* x = node.input(0);
  for (const Index i : {0, 1}) x = b.slice(x, 2 + i, 0, axes[i].output * axes[i].kernel);
  for (const Index i : {0, 1}) {
    x = b.along(b.split_axis(x, 2 + i, {axes[i].output, axes[i].kernel}), AxisFunction::mean,
                3 + i);
    x = b.merge_axes(x, 2 + i, 4 + i);
  }
  return replace_node(graph, node, x);
}

/// A convolution whose weights are computed, as in trackers and dynamic heads -> a matrix product
/// with the gathered windows. A computed bias is added afterwards.
bool multiply_computed_weights(Graph& graph, Node& node) {
  constexpr Index largest_table = 1 << 22;
  const auto* conv = node.as<Conv>();
  const std::vector<WindowAxis> axes = window_axes(node);
  if (conv == nullptr || axes.size() != 2 || !is_on_floats(node)) return false;
  Value* weights = node.input(weights_input);
  Value* bias = node.input(bias_input);
  const Index area = axes[0].output * axes[1].output;
  if (weights->constant ? bias == nullptr || bias->constant
                        : area > largest_table / tap_count(axes))
    return false;

  Builder b(graph, node);
  Value* x = node.input(data_input);
  if (weights->constant) {
    return replace_node(graph, node,
                        b.plus(b.add_node(node.op, {x, weights}).front(), b.spread(bias, 1, 4)));
  }
  const Index batch = x->shape()[0];
  const Index depth = size_between(weights->shape(), 1, 4);
  x = b.merge_axes(x, 2, 4);
  if (!std::ranges::all_of(axes, changes_nothing)) {
    const Index zero = x->shape()[2];
    std::vector<Index> sources;
    for (Index tap = 0; tap < tap_count(axes); ++tap) {
      for (const Index at : tap_sources(axes, tap)) sources.push_back(at < 0 ? zero : at);
    }
    Value* table = b.constant(Tensor::from({1, 1, std::ssize(sources)}, sources));
    x = b.gather(b.pad(x, 2, 0, 1, b.filled(0, x->dtype())), table, 2);
  }
  Value* y = b.matmul(b.reshape(weights, {conv->groups, weights->shape()[0] / conv->groups, depth}),
                      b.reshape(x, {batch, conv->groups, depth, area}));
  return replace_node(graph, node,
                      b.plus(b.reshape(y, node.output()->shape()), b.spread(bias, 1, 4)));
}

}  // namespace tercel
