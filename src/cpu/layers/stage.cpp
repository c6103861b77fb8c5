#include "cpu/layers/stage.h"

#include "ops/conv.h"
#include "ops/pool.h"
#include "ops/resample.h"

namespace tercel::cpu {
namespace {

Source strides_of(const Node& node) {
  const Value& input = *node.input(data_input);
  if (!input.view) return {};
  if (node.as<Linear>()) {
    const Index stride = pixel_stride(node, input);
    return {.image_stride = stride, .row_stride = stride, .pixel_stride = stride};
  }
  const Shape& strides = input.view->strides;
  return {.image_stride = strides[0],
          .row_stride = strides[2],
          .pixel_stride = pixel_stride(*input.view, 1).value_or(strides[3]),
          .channel_stride = input.shape()[1] > 1 ? strides[1] : 1};
}

std::unique_ptr<Layer> make_convolution(const Target& target, const ConvProblem& problem,
                                        bool planar, ScratchPlan& plan) {
  if (problem.is_depthwise()) return make_depthwise(target, problem, plan);
  if (auto layer = make_narrow_groups(target, problem, plan)) return layer;
  if (auto layer = make_few_pixels(target, problem, plan)) return layer;
  if (auto layer = make_winograd(target, problem, plan)) return layer;
  return make_direct(target, problem, planar, plan);
}

}  // namespace

Stage::Stage(const Target& target, const Node& node, ScratchPlan& plan)
    : input_(node.input(data_input)->view),
      output_(node.output()->view),
      source_(strides_of(node)) {
  const Shape& shape = node.output()->shape();
  if (node.as<Linear>()) {
    channels = shape.back();
    images = node.output()->size() / channels;
  } else {
    std::tie(images, channels, height, width) = std::tie(shape[0], shape[1], shape[2], shape[3]);
  }
  if (output_) to_.output.stride = pixel_stride(node, *node.output());

  if (node.as<Pool>()) {
    layer_ = make_pool(target, node, plan);
  } else if (node.as<Resample>()) {
    layer_ = make_resample(target, node, plan);
  } else {
    const ConvProblem problem = ConvProblem::of(node).value();
    layer_ = make_convolution(target, problem, source_.channel_stride != 1, plan);
    to_.epilogue = problem.epilogue;
    if (problem.epilogue.residual != Residual::none) {
      residual_ = node.input(residual_input)->view;
      to_.residual.stride = pixel_stride(node, *node.input(residual_input));
    }
  }
}

Source Stage::source(const Frame& frame) const {
  Source source = source_;
  if (input_) source.data = frame.at(*input_);
  return source;
}

Destination Stage::destination(const Frame& frame) const {
  Destination to = to_;
  if (output_) to.output.data = frame.at(*output_);
  if (residual_) to.residual.data = frame.at(*residual_);
  return to;
}

}  // namespace tercel::cpu
