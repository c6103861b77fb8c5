// Resize, with kernels that work out its taps. Positions are exact fractions of integers, so that
// no rounding decides which pixel is the nearest.

#include "base/strings.h"
#include "ops/onnx/attributes.h"
#include "ops/onnx/composite.h"
#include "ops/reference.h"
#include "passes/bounds/elastic.h"

namespace tercel::bounds {
namespace {

struct Resizing {
  std::string mode;
  std::string coordinates;
  std::string rounding;
  float cubic_a;

  /// The taps at `at` of an axis that goes from `from` positions to `to`.
  Recipe recipe(Builder& b, Value* at, Value* from, Value* to) const {
    const auto number = [&](Index value) { return whole_number(b, value); };
    const auto at_least_one = [&](Value* x) { return b.binary(BinaryKind::max, x, number(1)); };
    Value* last = b.minus(from, number(1));
    Value* numerator = b.times(at, from);
    Value* denominator = at_least_one(to);
    if (coordinates == "align_corners") {
      numerator = b.times(at, last);
      denominator = at_least_one(b.minus(to, number(1)));
    } else if (coordinates != "asymmetric") {
      numerator = b.plus(b.plus(numerator, numerator), b.minus(from, to));
      denominator = b.plus(denominator, denominator);
      if (coordinates == "pytorch_half_pixel")
        numerator = b.exact_binary(BinaryKind::keep_if, numerator,
                                   b.compare(BinaryKind::less, number(1), to));
    }
    numerator = b.reshape(numerator, {1, at->size()});
    Value* rest = b.exact_binary(BinaryKind::modulo, numerator, denominator);
    Value* low = b.over(b.minus(numerator, rest), denominator);
    if (mode == "nearest")
      return {clamped(b, b.plus(low, step_up(b, rest, denominator)), number(0), last)};

    const Shape offsets = mode == "cubic" ? Shape{-1, 0, 1, 2} : Shape{0, 1};
    Value* offset = b.constant(Tensor::from({std::ssize(offsets), 1}, offsets));
    Value* fraction = b.over(b.cast(rest, DType::f32), b.cast(denominator, DType::f32));
    Value* distance = b.unary(b.minus(fraction, b.cast(offset, DType::f32)), {UnaryKind::abs});
    return {clamped(b, b.plus(low, offset), number(0), last),
            mode == "cubic" ? cubic_weights(b, distance) : b.affine(distance, -1, 1)};
  }

 private:
  /// One where the nearest pixel is the next, for the fraction `rest / whole`. Null for never.
  Value* step_up(Builder& b, Value* rest, Value* whole) const {
    if (rounding == "floor") return nullptr;
    const BinaryKind test =
        rounding == "round_prefer_ceil" ? BinaryKind::less_or_equal : BinaryKind::less;
    return b.cast(
        b.compare(test, rounding == "ceil" ? whole_number(b, 0) : whole, b.plus(rest, rest)),
        DType::i64);
  }

  /// Keys's filter has one polynomial for the two inner taps, and one for the outer.
  Value* cubic_weights(Builder& b, Value* distance) const {
    const auto by_tap = [&](float inner, float outer) {
      return b.constant(Tensor::from<float>({4, 1}, {outer, inner, inner, outer}));
    };
    const float a = cubic_a;
    Value* sum = by_tap(a + 2, a);
    for (Value* coefficient : {by_tap(-a - 3, -5 * a), by_tap(0, 8 * a), by_tap(1, -4 * a)})
      sum = b.plus(b.times(sum, distance), coefficient);
    return sum;
  }
};

/// Each tap of `outer` as the taps that it has in turn.
Recipe through(Builder& b, const Recipe& outer, const ElasticAxis& axis) {
  const Recipe inner = axis.recipe(b, b.merge_axes(outer.sources, 0, 2));
  const auto nested = [&](Value* table) { return b.split_axis(table, 1, outer.sources->shape()); };
  Value* sources = nested(inner.sources);
  Value* weights =
      inner.weights != nullptr ? b.times(nested(inner.weights), outer.weights) : outer.weights;
  if (weights != nullptr) weights = b.merge_axes(b.broadcast(weights, sources->shape()), 0, 2);
  return {b.merge_axes(sources, 0, 2), weights};
}

}  // namespace

Twins resize_elastic(const Call& call, Elastic x) {
  constexpr Index longest_axis = 1 << 20;
  constexpr int most_resizes = 2;  // Each multiplies the taps.
  onnx::Attributes attributes(call.node.source, 1);
  const auto text_of = [&](const char* name, const char* fallback) {
    return attributes.has(name) ? attributes.string(name) : fallback;
  };
  const Resizing resizing{
      text_of("mode", "nearest"), text_of("coordinate_transformation_mode", "half_pixel"),
      text_of("nearest_mode", "round_prefer_floor"), attributes.real("cubic_coeff_a", -0.75F)};
  Value* sizes = call.input(3).data;
  const Value* scales = call.input(2).data;
  if (sizes == nullptr || sizes->size() != x.base->rank() ||
      (scales != nullptr && scales->size() > 0) || call.node.source.opset < 11 ||
      attributes.flag("antialias") || attributes.flag("exclude_outside") ||
      attributes.has("axes") || text_of("keep_aspect_ratio_policy", "stretch") != "stretch" ||
      ++x.resizes > most_resizes ||
      !is_listed(resizing.coordinates, "align_corners asymmetric half_pixel pytorch_half_pixel")) {
    return {};
  }
  Builder& b = call.b;
  for (Index axis = x.base->rank() - 1; axis >= 0; --axis) {
    Value* size = size_in(b, sizes, axis);
    const Index known = size->constant ? integer_scalar(size->constant) : 0;
    if (size->constant && (known < 1 || known > longest_axis)) return {};
    if (!x.axes[axis] && known == x.base->shape()[axis]) continue;
    const ElasticAxis before = x.along(b, axis);
    x.refuse_if(b, b.compare(BinaryKind::not_equal, size,
                             clamped(b, size, whole_number(b, 0), whole_number(b, longest_axis))));
    x.refuse_if(b, b.compare(BinaryKind::less, before.length, whole_number(b, 1)));
    x.axes[axis] = {size, [=](Builder& in, Value* at) {
                      return through(in, resizing.recipe(in, at, before.length, size), before);
                    }};
    if (size->constant) x.settle(b, axis, onnx::counted(b, {known}));
  }
  return {x.twin(b)};
}

}  // namespace tercel::bounds
