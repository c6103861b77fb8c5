#include <numeric>

#include "cpu/quantized/kernels.h"
#include "ops/quantized.h"

namespace tercel::cpu {
namespace {

constexpr std::size_t widest_vector = 16;

}  // namespace

ByteDestination::ByteDestination(const Node& node, Epilogue epilogue, Grids grids,
                                 std::vector<float> scales, std::vector<float> shifts)
    : output_(node.output()->view.value()),
      scales_(std::move(scales)),
      shifts_(std::move(shifts)),
      planned_{.epilogue = epilogue, .grids = grids} {
  scales_.resize(scales_.size() + widest_vector);
  shifts_.resize(scales_.size());
  planned_.bytes.stride = planned_.floats.stride = pixel_stride(node, *node.output());
  if (const Value* residual = node.input(residual_input)) {
    residual_ = residual->view;
    planned_.residual.stride = pixel_stride(node, *residual);
  }
}

Requantization ByteDestination::in(const Frame& frame) const {
  Requantization to = planned_;
  to.scales = scales_.data();
  to.shifts = shifts_.data();
  if (residual_) to.residual.data = frame.at<Byte>(*residual_);
  if (to.grids.output.has_bytes()) {
    to.bytes.data = frame.at<Byte>(output_);
  } else {
    to.floats.data = frame.at(output_);
  }
  return to;
}

ProductDestination::ProductDestination(const Node& node, const QuantizedProblem& problem,
                                       int input_bias, ScratchPlan& plan)
    : to_(node, problem.epilogue, problem.grids, problem.filter_scales,
          problem.bias.to_vector<float>()),
      images_(problem.batch),
      area_(problem.rows.output * problem.columns.output),
      input_bias_(input_bias),
      input_(problem.grids.input),
      filter_scales_(problem.filter_scales) {
  visit_weights(problem, [&](auto weights) {
    const Index depth = std::ssize(weights) / problem.out_channels;
    for (auto filter = weights.begin(); filter != weights.end(); filter += depth)
      filter_totals_.push_back(std::accumulate(filter, filter + depth, 0));
  });
  const Index room = problem.out_channels + Index{widest_vector};
  if (const Value* scales = node.input(QuantizedConv::scales_input)) {
    found_scales_ = scales->view;
    found_zeros_ = node.input(QuantizedConv::zeros_input)->view;
    scratch_scales_ = plan.reserve(room);
    scratch_corrections_ = plan.reserve<std::int32_t>(room);
  } else {
    scales_.resize(room);
    corrections_.resize(room);
    calibrate(input_, scales_.data(), corrections_.data());
  }
}

Index ProductDestination::grid_count(const Node& node) {
  const Value* scales = node.input(QuantizedConv::scales_input);
  return scales != nullptr ? scales->size() : 1;
}

void ProductDestination::calibrate(const Grid& input, float* scales,
                                   std::int32_t* corrections) const {
  for (std::size_t k = 0; k < filter_scales_.size(); ++k) {
    scales[k] = input.scale * filter_scales_[k];
    corrections[k] = (input_bias_ - input.zero) * filter_totals_[k];
  }
}

ProductDestination::ForImage ProductDestination::in(const Frame& frame, Index image,
                                                    Scratch scratch) const {
  Requantization to = to_.in(frame).moved(image * area_, 0);
  to.scales = scales_.data();
  to.corrections = corrections_.data();
  if (!found_scales_ || !found_zeros_) return {to, input_.zero};

  const auto of_image = [&](const View& list) {
    return frame.at(list)[image * list.shape[0] / images_ * list.strides[0]];
  };
  const Grid input{of_image(*found_scales_), convert<Byte>(of_image(*found_zeros_))};
  calibrate(input, scratch_scales_.in(scratch), scratch_corrections_.in(scratch));
  to.scales = scratch_scales_.in(scratch);
  to.corrections = scratch_corrections_.in(scratch);
  return {to, input.zero};
}

}  // namespace tercel::cpu
