#include <math.h>  // NOLINT: the C names are plain functions, which no instruction set compiles anew.

#include "cpu/micro/kernels.h"
#include "cpu/micro/math.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

bool is_dense(Rows<const float> x, Index columns) { return x.stride == columns; }
bool is_dense(BinaryOperand x, Index columns) { return x.rows.stride == (x.repeats ? 0 : columns); }

const float* place_of(Rows<const float> x, Index row, Index column) { return x[row] + column; }
const float* place_of(BinaryOperand x, Index row, Index column) {
  return x.rows[row] + (column & (Index{x.repeats} - 1));
}

/// y = function(inputs...), element by element.
template <class Function, class... Inputs>
[[gnu::flatten, gnu::noinline]] void map(Function function, Rows<float> y, Extent extent,
                                         Inputs... inputs) {
  if (((y.stride == extent.columns) && ... && is_dense(inputs, extent.columns))) {
    extent = {1, extent.rows * extent.columns};
  }
  for (Index row = 0; row < extent.rows; ++row) {
    for_vectors(extent.columns, [&](Index i, auto part) {
      store(y[row] + i, function(load(place_of(inputs, row, i), part)...), part);
    });
  }
}

/// A function of floats as one of vectors, for those too rare in networks to have their own.
template <class Function>
auto by_lane(Function function) {
  return [=](auto... arguments) {
    Vector result{};
    for (int lane = 0; lane < lanes; ++lane) result[lane] = function(arguments[lane]...);
    return result;
  };
}

Vector mix(Vector a, Vector b, float fraction) {
  return multiply_add(b, fraction, a * (1 - fraction));
}

/// `fast` for the lanes where it is precise, which are nearly always all.
template <class Fast>
auto periodic(Fast fast, float (*exact)(float)) {
  return [=](Vector x) {
    const Vector y = fast(x);
    if (across_lanes(abs(x) < largest_angle ? splat(0) : splat(1), add)[0] == 0) return y;
    return abs(x) < largest_angle ? y : by_lane(exact)(x);
  };
}

float modulo(float x, float divisor) {
  const float rest = fmodf(x, divisor);
  if (rest == 0) return __builtin_copysignf(rest, divisor);
  return (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

/// As one chain of dependent steps it is too long for the processor to overlap several.
void gelu_in_two_passes(Rows<const float> x, Rows<float> y, Extent extent) {
  constexpr Index room = 1024;
  alignas(64) float logs[room];
  for (Index column = 0; column < extent.columns; column += room) {
    const Index width = extent.columns - column < room ? extent.columns - column : room;
    const Rows<float> tails{logs, width};
    for (Index row = 0, step = room / width; row < extent.rows; row += step) {
      const Extent part{extent.rows - row < step ? extent.rows - row : step, width};
      const Rows<const float> from{x[row] + column, x.stride};
      map([](Vector v) { return log_of_tail(v); }, tails, part, from);
      map([](Vector v, Vector tail) { return gelu(v, tail); }, {y[row] + column, y.stride}, part,
          from, Rows<const float>(tails));
    }
  }
}

Vector truth(auto holds) { return holds ? splat(1) : splat(0); }

}  // namespace

void unary(const Unary& function, Rows<const float> x, Rows<float> y, Extent extent) {
  const float alpha = function.alpha;
  const float beta = function.beta;
  const auto each = [&](auto f) { map(f, y, extent, x); };
  const auto each_lane = [&](float (*f)(float)) { each(by_lane(f)); };
  const auto ramp = [=](Vector v) { return clip(multiply_add(v, alpha, beta), 0, 1); };
  using Kind = UnaryKind;
  switch (function.kind) {
    case Kind::identity: return each([](Vector v) { return v; });
    case Kind::clip: return each([=](Vector v) { return clip(v, alpha, beta); });
    case Kind::leaky_relu: return each([=](Vector v) { return leaky_relu(v, splat(alpha)); });
    case Kind::affine: return each([=](Vector v) { return multiply_add(v, alpha, beta); });
    case Kind::sigmoid: return each([](Vector v) { return scaled_sigmoid(splat(1), v); });
    case Kind::silu: return each([](Vector v) { return scaled_sigmoid(v, v); });
    case Kind::hard_sigmoid: return each(ramp);
    case Kind::hard_swish: return each([=](Vector v) { return v * ramp(v); });
    case Kind::gelu: return gelu_in_two_passes(x, y, extent);
    case Kind::gelu_tanh: return each([](Vector v) { return gelu_tanh(v); });
    case Kind::mish: return each([](Vector v) { return mish(v); });
    case Kind::elu: return each([=](Vector v) { return v < 0 ? alpha * expm1(v) : v; });
    case Kind::softplus: return each([](Vector v) { return softplus(v); });
    case Kind::tanh: return each([](Vector v) { return tanh(v); });
    case Kind::erf: return each([](Vector v) { return erf(v); });
    case Kind::exp: return each([](Vector v) { return exp(v); });
    case Kind::log: return each([](Vector v) { return log(v); });
    case Kind::sqrt: return each([](Vector v) { return sqrt(v); });
    case Kind::reciprocal: return each([](Vector v) { return 1 / v; });
    case Kind::square: return each([](Vector v) { return v * v; });
    case Kind::abs: return each([](Vector v) { return abs(v); });
    case Kind::floor: return each([](Vector v) { return floor(v); });
    case Kind::round: return each([](Vector v) { return round(v); });
    case Kind::sin: return each(periodic([](Vector v) { return sine(v, 0); }, sinf));
    case Kind::cos: return each(periodic([](Vector v) { return sine(v, 1); }, cosf));
    case Kind::truncate: return each([](Vector v) { return with_sign(floor(abs(v)), v); });
    case Kind::sign: return each([](Vector v) { return abs(v) > 0 ? with_sign(splat(1), v) : v; });
    case Kind::non_zero: return each([](Vector v) { return truth(v != 0); });
    case Kind::tan: return each_lane(tanf);
    case Kind::asin: return each_lane(asinf);
    case Kind::acos: return each_lane(acosf);
    case Kind::atan: return each([](Vector v) { return atan(v); });
    case Kind::sinh: return each_lane(sinhf);
    case Kind::cosh: return each_lane(coshf);
    case Kind::asinh: return each_lane(asinhf);
    case Kind::acosh: return each_lane(acoshf);
    case Kind::atanh: return each_lane(atanhf);
    case Kind::expm1: return each_lane(expm1f);
    case Kind::log1p: return each_lane(log1pf);
  }
}

void binary(BinaryKind function, BinaryOperand a, BinaryOperand b, Rows<float> y, Extent extent) {
  const auto each = [&](auto f) { map(f, y, extent, a, b); };
  using Kind = BinaryKind;
  switch (function) {
    case Kind::add: return each([](Vector u, Vector v) { return u + v; });
    case Kind::subtract: return each([](Vector u, Vector v) { return u - v; });
    case Kind::multiply: return each([](Vector u, Vector v) { return u * v; });
    case Kind::divide: return each([](Vector u, Vector v) { return u / v; });
    case Kind::min: return each([](Vector u, Vector v) { return is_nan(u) ? u : min(u, v); });
    case Kind::max: return each([](Vector u, Vector v) { return is_nan(u) ? u : max(u, v); });
    case Kind::pow: return each(by_lane([](float u, float v) { return __builtin_powf(u, v); }));
    case Kind::prelu: return each([](Vector u, Vector v) { return leaky_relu(u, v); });
    case Kind::remainder: return each(by_lane(fmodf));
    case Kind::modulo: return each(by_lane(modulo));
    case Kind::keep_if: return each([](Vector u, Vector v) { return v != 0 ? u : splat(-0.0F); });
    case Kind::keep_unless:
      return each([](Vector u, Vector v) { return v == 0 ? u : splat(-0.0F); });
    case Kind::less: return each([](Vector u, Vector v) { return truth(u < v); });
    case Kind::less_or_equal: return each([](Vector u, Vector v) { return truth(u <= v); });
    case Kind::equal: return each([](Vector u, Vector v) { return truth(u == v); });
    case Kind::not_equal: return each([](Vector u, Vector v) { return truth(u != v); });
  }
}

void blend(float fraction, Rows<const float> a, Rows<const float> b, Rows<float> y, Extent extent) {
  map([=](Vector u, Vector v) { return mix(u, v, fraction); }, y, extent, a, b);
}

void resample(const ResampleTap* taps, Rows<const float> x, Rows<float> y, Extent extent) {
  for (Index row = 0; row < extent.rows; ++row) {
    const ResampleTap tap = taps[row];
    for_vectors(extent.columns, [&](Index i, auto part) {
      const Vector low = load(x[tap.low] + i, part);
      const Vector high = load(x[tap.high] + i, part);
      store(y[row] + i, tap.fraction == 0 ? low : mix(low, high, tap.fraction), part);
    });
  }
}

void weighted_sum(const WeightedRow* terms, Index count, float* y, Index columns) {
  for_vectors(columns, [&](Index i, auto part) {
    Vector sum{};
    for (Index term = 0; term < count; ++term) {
      sum = multiply_add(load(terms[term].row + i, part), splat(terms[term].weight), sum);
    }
    store(y + i, sum, part);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA
