#include "ops/conv.h"

#include "graph/limits.h"
#include "ops/pointwise.h"
#include "ops/reference.h"

namespace tercel {
namespace {

TensorTypes layer_output(const Operands& inputs, const Epilogue& epilogue, Shape shape) {
  expect_at_most(inputs, residual_input + 1);
  expect_float(inputs, data_input);
  expect_float(inputs, weights_input);
  expect_shape(inputs, bias_input, {inputs.shape(weights_input)[0]});
  expect_shape(inputs, residual_input, shape);
  if (inputs.has(residual_input) != (epilogue.residual != Residual::none)) {
    fail("it has too many or too few inputs; export the model again");
  }
  return {{inputs.dtype(data_input), std::move(shape)}};
}

/// Adds the bias along `channel_axis`, applies the epilogue and stores the result.
void finish(const Operands& inputs, const Epilogue& epilogue, Index channel_axis, Reals& sums,
            Tensor& output) {
  const Lines channels(output.shape(), channel_axis);
  const Reals bias = inputs.has(bias_input) ? reals(inputs.value(bias_input)) : Reals();
  const Reals residual = inputs.has(residual_input) ? reals(inputs.value(residual_input)) : Reals();
  for (Index i = 0; i < output.size(); ++i) {
    double x = sums[i];
    if (!bias.empty()) x += bias[i / channels.inner % channels.length];
    if (epilogue.residual == Residual::before_activation) x += residual[i];
    x = apply(epilogue.activation, x);
    if (epilogue.residual == Residual::after_activation) x += residual[i];
    sums[i] = x;
  }
  store(sums, output);
}

}  // namespace

std::string Conv::describe() const {
  return text("Conv{}{}{}", to_string(window), groups > 1 ? text(", {} groups", groups) : "",
              to_string(epilogue));
}

std::string Linear::describe() const { return "Linear" + to_string(epilogue); }

std::optional<TensorTypes> Conv::infer(const Operands& inputs) const {
  expect_rank_from(inputs, weights_input, 3);
  const Shape& x = inputs.shape(data_input);
  const Shape& weights = inputs.shape(weights_input);
  const std::vector<WindowAxis> axes = window.resolve(x, weights);
  if (groups < 1 || x[1] % groups != 0 || x[1] / groups != weights[1] || weights[0] % groups != 0) {
    fail("weights of {} in {} group(s) do not fit an input of {}", to_string(weights), groups,
         to_string(x));
  }
  return layer_output(inputs, epilogue, window_output_shape({x[0], weights[0]}, axes));
}

void Conv::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Shape& weight_shape = inputs.shape(weights_input);
  const std::vector<WindowAxis> axes = window.resolve(inputs.shape(data_input), weight_shape);
  const Lines in(inputs.shape(data_input), 1);
  const Lines out(outputs[0].shape(), 1);
  const Index depth = weight_shape[1];
  const Index filters = out.length / groups;
  const Index taps = tap_count(axes);
  const Index window_size = taps * std::max<Index>(depth, 1);
  FoldingBudget::spend(outputs[0].size(), window_size);
  FoldingBudget::spend(outputs[0].size() / filters,
                       window_size * FoldingBudget::per_gathered_element);
  const Reals x = reals(inputs.value(data_input));
  const Reals weights = reals(inputs.value(weights_input));

  // Each tap is a matrix product of its weights with the pixels that it reads.
  Reals sums(outputs[0].size());
  Reals tap_weights(out.length * depth);
  Reals pixels(depth * out.inner);
  for (Index tap = 0; tap < taps; ++tap) {
    const std::vector<Index> sources = tap_sources(axes, tap);
    for (Index i = 0; i < out.length * depth; ++i) tap_weights[i] = weights[i * taps + tap];
    for (Index part = 0; part < in.outer * groups; ++part) {
      auto pixel = pixels.begin();
      for (Index channel = part * depth; channel < (part + 1) * depth; ++channel) {
        for (const Index at : sources) *pixel++ = at < 0 ? 0 : x[channel * in.inner + at];
      }
      multiply_add(tap_weights.data() + part % groups * filters * depth, pixels.data(),
                   sums.data() + part * filters * out.inner, filters, depth, out.inner);
    }
  }
  finish(inputs, epilogue, 1, sums, outputs[0]);
}

std::optional<TensorTypes> Linear::infer(const Operands& inputs) const {
  expect_rank_from(inputs, data_input, 1);
  expect_rank(inputs, weights_input, 2);
  Shape shape = inputs.shape(data_input);
  const Shape& weights = inputs.shape(weights_input);
  if (shape.back() != weights[1]) {
    fail("the weights take {} features, but the input is {}", weights[1], to_string(shape));
  }
  shape.back() = weights[0];
  return layer_output(inputs, epilogue, shape);
}

void Linear::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Tensor& weights = inputs.value(weights_input);
  const Lines out(outputs[0].shape(), -1);
  const Index depth = weights.shape()[1];
  FoldingBudget::spend(outputs[0].size(), depth);
  const Reals x = reals(inputs.value(data_input));
  Reals sums(outputs[0].size());

  // The weights can be most of a model, so only a few rows are widened at a time.
  constexpr Index block = 64;
  for (Index first = 0; first < out.length; first += block) {
    const Index width = std::min(block, out.length - first);
    const Reals columns = reals(weights.gathered(
        Layout::row_major(weights.shape()).sliced(0, first, width).transposed({1, 0})));
    Reals product(out.outer * width);
    multiply_add(x.data(), columns.data(), product.data(), out.outer, depth, width);
    for (Index row = 0; row < out.outer; ++row) {
      std::copy_n(&product[row * width], width, &sums[row * out.length + first]);
    }
  }
  finish(inputs, epilogue, -1, sums, outputs[0]);
}

}  // namespace tercel
