// Fourier transforms, and the windows and filters that go with them.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

constexpr double turn = 2 * std::numbers::pi;

/// A transform is a product with a dense matrix, which for this length takes 512 MB.
constexpr Index longest_transform = 4096;

/// The transform of length `n` along the last axis but one of x, whose last axis holds a real
/// number or a complex one. A one-sided inverse gives real numbers.
Value* transform(Builder& b, Value* x, Index n, bool inverse, bool one_sided) {
  const Index parts = x->shape().back();
  if (parts != 1 && parts != 2) fail("the last axis must hold 1 or 2 numbers, not {}", parts);
  if (n < 1 || n > longest_transform)
    fail("the length must be from 1 to {}, not {}", longest_transform, n);
  const bool mirrored = inverse && one_sided;
  const Index taken = std::min(x->shape().end()[-2], mirrored ? n / 2 + 1 : n);
  const Shape result{one_sided && !inverse ? n / 2 + 1 : n, mirrored ? 1 : 2};

  Reals matrix;
  for (Index row = 0; row < taken * parts; ++row) {
    const Index i = row / parts;
    const double weight = (mirrored && i != 0 && 2 * i != n ? 2.0 : 1.0) / (inverse ? n : 1);
    for (Index k = 0; k < result[0]; ++k) {
      const double angle = (inverse ? turn : -turn) * (i * k % n) / n;
      // Exact at the quarter turns, so that a real spectrum's zeros are zeros.
      const auto exact = [&](double value) {
        return weight * (4 * i * k % n == 0 ? std::round(value) : value);
      };
      const double cos = exact(std::cos(angle));
      const double sin = exact(std::sin(angle));
      matrix.push_back(row % parts == 0 ? cos : -sin);
      if (!mirrored) matrix.push_back(row % parts == 0 ? sin : cos);
    }
  }
  const Tensor weights = Tensor::from({taken * parts, element_count(result)}, matrix);
  x = b.merge_axes(b.slice(x, -2, 0, taken), x->rank() - 2, x->rank());
  return b.split_axis(b.matmul(x, b.constant(x->constant ? weights : weights.cast(x->dtype()))), -1,
                      result);
}

struct Dft final : Composite {
  bool inverse;
  bool one_sided;
  Index stated_axis;

  explicit Dft(Attributes& a)
      : inverse(a.flag("inverse")),
        one_sided(a.flag("onesided")),
        stated_axis(a.integer("axis", a.opset() < 20 ? 1 : -2)) {
    takes_argument(1);
    takes_argument(2);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in.ranked(0, 2);
    const Index axis = normalize_axis(in.integer(2, stated_axis), x->rank());
    if (axis == x->rank() - 1) fail("the last axis holds the parts of a number, not a signal");
    const Index length = x->shape()[axis];
    const Index n = in.integer(1, inverse && one_sided ? 2 * (length - 1) : length);
    return {b.move_axis(transform(b, b.move_axis(x, axis, -2), n, inverse, one_sided), -2, axis)};
  }
};

struct Stft final : Composite {
  bool one_sided;

  explicit Stft(Attributes& a) : one_sided(a.flag("onesided", true)) {
    takes_argument(1);
    takes_argument(3);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in.ranked(0, 2, 3);
    const Index length = x->shape()[1];
    if (x->rank() == 2) x = b.split_axis(x, 1, {length, 1});
    const Index hop = in.integer(1);
    const Index frame = in.integer(3, in.has(2) ? in[2]->size() : length);
    if (hop < 1 || frame < 1 || frame > length)
      fail("frames of {}, {} apart, do not fit a signal of {}", frame, hop, length);
    const Shape frames{(length - frame) / hop + 1, frame};
    std::vector<Index> positions = first_indices(element_count(frames));
    for (Index& at : positions) at = at / frame * hop + at % frame;
    x = call(b, "Gather", {x, b.constant(Tensor::from(frames, positions))}, {{"axis", 1}});
    return {transform(b, b.times(x, b.spread(in.optional(2), 2, 4)), frame, false, one_sided)};
  }
};

/// The windows of Hann, Hamming and Blackman, which are sums of cosines.
struct CosineWindow final : Composite {
  std::array<double, 3> terms{0.5, 0.5, 0};
  bool periodic;
  DType dtype;

  explicit CosineWindow(Attributes& a)
      : periodic(a.flag("periodic", true)), dtype(a.dtype("output_datatype").value_or(DType::f32)) {
    const bool is_old = a.opset() < 29;
    if (a.is("BlackmanWindow")) terms = {0.42, 0.5, 0.08};
    if (a.is("HammingWindow")) {
      terms = {a.real("alpha", is_old ? 25.0F / 46 : 0.54F),
               a.real("beta", is_old ? 21.0F / 46 : 0.46F), 0};
    }
    takes_argument(0);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Tensor window({DType::f64, {in.integer(0)}});
    const double step = turn / (window.size() - (periodic ? 0 : 1));
    double n = 0;
    for (double& value : window.mutable_values<double>()) {
      value = terms[0] - terms[1] * std::cos(step * n) + terms[2] * std::cos(2 * step * n);
      ++n;
    }
    return {b.constant(window.cast(dtype))};
  }
};

struct MelWeightMatrix final : Composite {
  DType dtype;

  explicit MelWeightMatrix(Attributes& a) : dtype(a.dtype("output_datatype").value_or(DType::f32)) {
    for (std::size_t i = 0; i < 5; ++i) takes_argument(i);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const Index bands = in.integer(0);
    const Index length = in.integer(1);
    const auto rate = static_cast<double>(in.integer(2));
    const auto mel = [&](std::size_t input) {
      return std::log10(1 + real_scalar(in[input]->constant) / 700);
    };
    const auto edge = [&](Index i) -> Index {
      const double hertz = 700 * (std::pow(10, mel(3) + i * (mel(4) - mel(3)) / (bands + 2)) - 1);
      return convert<std::int32_t>(std::floor((length + 1.0) * hertz / rate));
    };
    Tensor matrix({DType::f64, {length / 2 + 1, bands}});
    for (Index band = 0; band < bands; ++band) {
      const Index low = edge(band);
      const Index peak = edge(band + 1);
      const Index high = edge(band + 2);
      for (Index bin = std::max<Index>(low, 0); bin <= std::min(high, length / 2); ++bin) {
        const Index foot = bin < peak ? low : high;
        matrix.mutable_values<double>()[bin * bands + band] =
            bin == peak ? 1 : 1.0 * (bin - foot) / (peak - foot);
      }
    }
    return {b.constant(matrix.cast(dtype))};
  }
};

}  // namespace

Definitions signal_operators() {
  return {
      {"BlackmanWindow", bind<CosineWindow>, folded},
      {"DFT", bind<Dft>, "as a matrix product, up to a length of 4096"},
      {"HammingWindow", bind<CosineWindow>, folded},
      {"HannWindow", bind<CosineWindow>, folded},
      {"MelWeightMatrix", bind<MelWeightMatrix>, folded},
      {"STFT", bind<Stft>, "as DFT, for up to 64 frames"},
  };
}

}  // namespace tercel::onnx
