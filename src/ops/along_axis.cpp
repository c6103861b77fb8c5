#include "ops/along_axis.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "ops/reference.h"

namespace tercel {
namespace {

double reduce(AxisFunction function, const Reals& line) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (std::ranges::any_of(line, [](double x) { return std::isnan(x); })) return NAN;
  if (function == AxisFunction::max) return line.empty() ? -infinity : std::ranges::max(line);
  if (function == AxisFunction::min) return line.empty() ? infinity : std::ranges::min(line);
  const double sum = std::accumulate(line.begin(), line.end(), 0.0);
  return function == AxisFunction::mean ? sum / static_cast<double>(line.size()) : sum;
}

void softmax(Reals& line) {
  const double largest = reduce(AxisFunction::max, line);
  for (double& x : line) x = std::exp(x - largest);
  const double sum = reduce(AxisFunction::sum, line);
  for (double& x : line) x /= sum;
}

void standardize(Reals& line, double epsilon) {
  const double mean = reduce(AxisFunction::mean, line);
  for (double& x : line) x -= mean;
  const double squares = std::inner_product(line.begin(), line.end(), line.begin(), 0.0);
  const double deviation = std::sqrt(squares / static_cast<double>(line.size()) + epsilon);
  for (double& x : line) x /= deviation;
}

}  // namespace

std::string AlongAxis::describe() const {
  constexpr std::array names{"Softmax", "LayerNorm", "Sum", "Mean", "Max", "Min"};
  return text("{} along {}", names.at(static_cast<std::size_t>(function)), axis);
}

std::optional<TensorTypes> AlongAxis::infer(const Operands& inputs) const {
  TensorType type = inputs.type(0);
  Index& length = type.shape[normalize_axis(axis, type.rank())];
  expect_shape(inputs, 1, {length});
  expect_shape(inputs, 2, {length});
  if (reduces()) length = 1;
  return TensorTypes{type};
}

void AlongAxis::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Lines lines(inputs.shape(0), axis);
  const Reals x = reals(inputs.value(0));
  const Reals scale = inputs.has(1) ? reals(inputs.value(1)) : Reals(lines.length, 1);
  const Reals bias = inputs.has(2) ? reals(inputs.value(2)) : Reals(lines.length, 0);
  Reals y(outputs[0].size());
  Reals line(lines.length);
  for (Index n = 0; n < lines.count(); ++n) {
    const Index first = lines.at(n, 0);
    for (Index i = 0; i < lines.length; ++i) line[i] = x[first + i * lines.inner];
    if (reduces()) {
      y[n] = reduce(function, line);
      continue;
    }
    if (function == AxisFunction::softmax) {
      softmax(line);
    } else {
      standardize(line, epsilon);
    }
    for (Index i = 0; i < lines.length; ++i) {
      y[first + i * lines.inner] = line[i] * scale[i] + bias[i];
    }
  }
  store(y, outputs[0]);
}

std::optional<TensorTypes> LogSoftmax::infer(const Operands& inputs) const {
  expect_float(inputs, 0);
  return TensorTypes{inputs.type(0)};
}

void LogSoftmax::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Lines lines(inputs.shape(0), axis);
  Reals x = reals(inputs.value(0));
  Reals line(lines.length);
  for (Index n = 0; n < lines.count(); ++n) {
    for (Index i = 0; i < lines.length; ++i) line[i] = x[lines.at(n, i)];
    const double largest = reduce(AxisFunction::max, line);
    double rest = static_cast<double>(std::ranges::count(line, largest)) - 1;
    for (const double each : line) rest += each - largest == 0 ? 0 : std::exp(each - largest);
    const double logarithm = std::log1p(rest);
    for (Index i = 0; i < lines.length; ++i) x[lines.at(n, i)] = line[i] - largest - logarithm;
  }
  store(x, outputs[0]);
}

}  // namespace tercel
