#include "ops/pointwise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/reference.h"

namespace tercel {
namespace {

/// Unlike std::clamp, this allows crossed bounds: the upper one wins, as ONNX says.
double clip(double x, double low, double high) { return std::min(std::max(x, low), high); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double gelu_tanh(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

}  // namespace

double apply(const Unary& function, double x) {
  const double alpha = function.alpha;
  const double beta = function.beta;
  switch (function.kind) {
    case UnaryKind::identity: break;
    case UnaryKind::clip: return clip(x, alpha, beta);
    case UnaryKind::leaky_relu: return x < 0 ? alpha * x : x;
    case UnaryKind::affine: return alpha * x + beta;
    case UnaryKind::sigmoid: return sigmoid(x);
    case UnaryKind::silu: return x * sigmoid(x);
    case UnaryKind::hard_sigmoid: return clip(alpha * x + beta, 0, 1);
    case UnaryKind::hard_swish: return x * clip(alpha * x + beta, 0, 1);
    case UnaryKind::gelu: return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2;
    case UnaryKind::gelu_tanh: return gelu_tanh(x);
    case UnaryKind::mish: return x * std::tanh(softplus(x));
    case UnaryKind::elu: return x < 0 ? alpha * std::expm1(x) : x;
    case UnaryKind::softplus: return softplus(x);
    case UnaryKind::tanh: return std::tanh(x);
    case UnaryKind::erf: return std::erf(x);
    case UnaryKind::exp: return std::exp(x);
    case UnaryKind::log: return std::log(x);
    case UnaryKind::sqrt: return std::sqrt(x);
    case UnaryKind::reciprocal: return 1 / x;
    case UnaryKind::square: return x * x;
    case UnaryKind::abs: return std::abs(x);
    case UnaryKind::floor: return std::floor(x);
    case UnaryKind::sin: return std::sin(x);
    case UnaryKind::cos: return std::cos(x);
    case UnaryKind::round: return std::nearbyint(x);
  }
  return x;
}

double apply(BinaryKind function, double a, double b) {
  switch (function) {
    case BinaryKind::add: break;
    case BinaryKind::subtract: return a - b;
    case BinaryKind::multiply: return a * b;
    case BinaryKind::divide: return a / b;
    case BinaryKind::min: return std::isnan(b) ? b : std::min(a, b);
    case BinaryKind::max: return std::isnan(b) ? b : std::max(a, b);
    case BinaryKind::pow: return std::pow(a, b);
    case BinaryKind::prelu: return a < 0 ? a * b : a;
  }
  return a + b;
}

std::optional<TensorTypes> Pointwise::infer(const Operands& inputs) const {
  Shape shape = inputs.shape(0);
  for (std::size_t i = 1; i < inputs.size(); ++i) shape = broadcast_shapes(shape, inputs.shape(i));
  return TensorTypes{{result, shape}};
}

void Pointwise::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const auto operand = [&](int i) { return reals(broadcast(inputs.value(i), outputs[0].shape())); };
  Reals x = operand(0);
  for (const PointwiseStep& step : steps) {
    if (step.operand < 0) {
      for (double& element : x) element = apply(step.unary, element);
      continue;
    }
    const Reals other = operand(step.operand);
    for (std::size_t i = 0; i < x.size(); ++i) {
      x[i] = step.swapped ? apply(step.binary, other[i], x[i]) : apply(step.binary, x[i], other[i]);
    }
  }
  if (result == DType::u8) {
    for (double& element : x) element = std::nearbyint(element);
  }
  store(x, outputs[0]);
}

}  // namespace tercel
