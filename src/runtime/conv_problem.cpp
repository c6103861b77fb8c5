#include "runtime/conv_problem.h"

#include "ops/conv.h"

namespace tercel {
namespace {

ConvProblem with_constants(const Node& node) {
  const Value* bias = node.input(bias_input);
  ConvProblem problem;
  problem.weights = node.input(weights_input)->constant;
  problem.out_channels = problem.weights.shape()[0];
  problem.bias = bias != nullptr ? bias->constant.cast(DType::f32)
                                 : Tensor({DType::f32, {problem.out_channels}});
  return problem;
}

}  // namespace

std::optional<ConvProblem> ConvProblem::of(const Node& node) {
  const auto* conv = node.as<Conv>();
  const auto* linear = node.as<Linear>();
  if ((conv == nullptr && linear == nullptr) || !node.has_fixed_types()) return std::nullopt;
  const Value& x = *node.input(data_input);
  const Tensor& weights = node.input(weights_input)->constant;
  const Value* bias = node.input(bias_input);
  if (!is_kernel_float(x.dtype()) || !weights || (bias != nullptr && !bias->constant)) {
    return std::nullopt;
  }

  if (conv != nullptr) return x.rank() == 4 ? std::optional(of(*conv, node)) : std::nullopt;
  ConvProblem problem = with_constants(node);
  problem.in_channels = x.shape().back();
  problem.batch = element_count(std::span(x.shape()).first(x.shape().size() - 1));
  problem.epilogue = linear->epilogue;
  problem.weights = weights.reshaped({problem.out_channels, problem.in_channels, 1, 1});
  return problem;
}

ConvProblem ConvProblem::of(const Conv& conv, const Node& node) {
  const Shape& input = node.input(data_input)->shape();
  ConvProblem problem = with_constants(node);
  const std::vector<WindowAxis> axes = conv.window.resolve(input, problem.weights.shape());
  problem.batch = input[0];
  problem.in_channels = input[1];
  problem.groups = conv.groups;
  problem.rows = axes[0];
  problem.columns = axes[1];
  problem.epilogue = conv.epilogue;
  return problem;
}

bool ConvProblem::is_one_by_one() const {
  const auto in_place = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.output == axis.input;
  };
  return in_place(rows) && in_place(columns);
}

std::optional<Index> pixel_stride(const Layout& view, Index channel_axis) {
  const Index channels = view.shape[channel_axis];
  if (channels > 1 && view.strides[channel_axis] != 1) return std::nullopt;
  const Layout first_channel = view.sliced(channel_axis, 0, 1);
  const Index pixels = element_count(first_channel.shape);
  if (pixels == 1) return channels;
  const std::optional<Layout> line = first_channel.reshaped({pixels});
  if (!line || line->strides[0] < channels) return std::nullopt;
  return line->strides[0];
}

Index pixel_stride(const Node& node, const Value& value) {
  const Index channel_axis = node.as<Linear>() != nullptr ? value.rank() - 1 : 1;
  return pixel_stride(value.view.value(), channel_axis).value();
}

}  // namespace tercel
