// Resize and Upsample. Every mode comes down to a table, for each axis, of the input positions and
// weights that make each output position.

#include <algorithm>
#include <cmath>

#include "ops/onnx/composite.h"
#include "ops/onnx/interpolation.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"
#include "ops/resample.h"

namespace tercel::onnx {
namespace {

/// The tables take about 100 bytes for each output position.
constexpr Index longest_axis = 1 << 20;

/// For each output position, its taps. One with none lies outside the input.
using Table = std::vector<Taps>;

/// Applies any table along one axis: gathers each position's taps, and sums them by their weights.
Value* interpolate(Builder& b, Value* x, Index axis, const Table& table, double outside) {
  const Index length = std::ssize(table);
  std::size_t widest = 1;
  for (const Taps& taps : table) widest = std::max(widest, taps.size());
  std::vector<Index> positions;
  Reals weights;
  Reals fills;
  for (std::size_t i = 0; i < widest; ++i) {
    for (const Taps& taps : table) {
      positions.push_back(taps.empty() ? 0 : taps[std::min(i, taps.size() - 1)].position);
      weights.push_back(i < taps.size() ? taps[i].weight : 0);
    }
  }
  for (const Taps& taps : table) fills.push_back(taps.empty() ? outside : 0);

  const DType dtype = x->dtype();
  const DType wide = is_kernel_float(dtype) ? DType::f32 : DType::f64;
  const Index rank = x->rank();
  const auto along = [&]<class T>(const std::vector<T>& values) {
    Shape shape(rank, 1);
    shape[axis] = std::ssize(values);
    return b.constant(Tensor::from(shape, values));
  };
  // The taps get an outer axis, so that their sum adds up whole rows.
  const auto by_tap = [&](Value* list) {
    return b.cast(b.split_axis(list, axis, {static_cast<Index>(widest), length}), wide);
  };
  Value* factors = by_tap(along(weights));
  Value* terms = b.times(by_tap(b.gather(x, along(positions), axis)), factors);
  // Times zero, an infinite neighbour would spoil a position that does not read it.
  terms = b.exact_binary(BinaryKind::keep_if, terms, factors);
  Value* sums = b.split_axis(b.along(terms, AxisFunction::sum, axis), axis, {});
  const bool has_fills = std::ranges::any_of(fills, [](double fill) { return fill != 0; });
  return b.cast(b.plus(sums, has_fills ? b.cast(along(fills), wide) : nullptr), dtype);
}

/// The table as Resample takes it, if no position needs more than a blend of two.
std::optional<std::vector<ResampleTap>> as_blends(const Table& table) {
  std::vector<ResampleTap> blends;
  for (const Taps& taps : table) {
    if (taps.empty() || taps.size() > 2) return std::nullopt;
    const float fraction = taps.size() == 1 ? 0 : static_cast<float>(taps[1].weight);
    if (fraction < 0 || fraction > 1) return std::nullopt;
    const auto low = static_cast<int>(taps.front().position);
    blends.push_back({low, fraction == 0 ? low : static_cast<int>(taps.back().position), fraction});
  }
  return blends;
}

struct ResizedAxis {
  Index input = 0;
  Index output = 0;
  double scale = 1;
  double start = 0;  ///< Of the region of interest, as a fraction.
  double end = 1;
};

struct Resize final : Composite {
  bool is_old;  ///< Upsample, and Resize of opset 10.
  std::string_view mode;
  std::string_view coordinates;
  std::string_view rounding;
  std::string_view aspect;
  Shape stated_axes;
  bool antialias;
  bool exclude_outside;
  double cubic_a;
  double outside;

  explicit Resize(Attributes& a)
      : is_old(a.is("Upsample") || (a.opset() < 11 && !a.has("coordinate_transformation_mode"))),
        mode(a.choice("mode", {"nearest", "linear", "bilinear", "cubic"})),
        coordinates(
            a.choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding(
            a.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        aspect(a.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})),
        stated_axes(a.integers("axes")),
        antialias(a.flag("antialias")),
        exclude_outside(a.flag("exclude_outside")),
        cubic_a(a.real("cubic_coeff_a", -0.75F)),
        outside(a.real("extrapolation_value", 0)) {
    if (is_old) coordinates = "asymmetric";
    takes_argument(1, a.tensor("scales"));
    takes_argument(2);
    takes_argument(3);
  }

  std::vector<ResizedAxis> resolve(const Inputs& in) const {
    const Shape& shape = in[0]->shape();
    const Shape axes = stated_axes.empty() ? first_indices(in[0]->rank())
                                           : normalize_axes(stated_axes, in[0]->rank());
    const bool has_region = in.size() > 2;
    const Reals region = has_region && coordinates == "tf_crop_and_resize" ? in.reals(1) : Reals();
    const Reals scales = in.reals(has_region ? 2 : 1);
    const Shape sizes = in.integers(3);
    if (!sizes.empty() && !scales.empty()) fail("it has both scales and sizes; export with one");
    if ((sizes.empty() ? scales.size() : sizes.size()) != axes.size() ||
        (!region.empty() && region.size() != 2 * axes.size())) {
      fail("it needs a scale or a size for each of {} axes", axes.size());
    }
    Reals factors = scales;
    if (!sizes.empty()) {
      factors.clear();
      for (std::size_t i = 0; i < axes.size(); ++i) {
        factors.push_back(sizes[i] == shape[axes[i]] ? 1 : 1.0 * sizes[i] / shape[axes[i]]);
      }
      if (aspect == "not_larger") factors.assign(axes.size(), std::ranges::min(factors));
      if (aspect == "not_smaller") factors.assign(axes.size(), std::ranges::max(factors));
    }
    std::vector<ResizedAxis> resized;
    for (const Index size : shape) resized.push_back({size, size});
    for (std::size_t i = 0; i < axes.size(); ++i) {
      ResizedAxis& axis = resized[axes[i]];
      axis.scale = factors[i];
      if (!region.empty()) axis.start = region[i];
      if (!region.empty()) axis.end = region[axes.size() + i];
      // Runtimes multiply in FP32, in which 10 times 0.7 is 7 and not just under it.
      const double length = sizes.empty() ? static_cast<float>(axis.scale * axis.input)
                                          : std::round(axis.scale * axis.input);
      const double taps = antialias ? std::max<double>(length, axis.input) : length;
      if (!(length >= 0 && (taps <= longest_axis || axis.scale == 1))) {
        fail("cannot resize an axis of {} to {}; the limit is {}", axis.input, length,
             longest_axis);
      }
      axis.output = static_cast<Index>(length);
    }
    return resized;
  }

  /// Where in the input an output position lies.
  double source_of(const ResizedAxis& axis, double at) const {
    const auto last = static_cast<double>(axis.input - 1);
    const auto steps = static_cast<double>(axis.output - 1);
    if (coordinates == "asymmetric") return at / axis.scale;
    if (coordinates == "tf_half_pixel_for_nn") return (at + 0.5) / axis.scale;
    if (coordinates == "align_corners") return axis.output == 1 ? 0 : at * last / steps;
    if (coordinates == "tf_crop_and_resize") {
      return last * (axis.start + (axis.end - axis.start) * (axis.output == 1 ? 0.5 : at / steps));
    }
    if (coordinates == "pytorch_half_pixel" && axis.output == 1) return 0;
    const double margin =
        coordinates == "half_pixel_symmetric" ? (axis.input - axis.output / axis.scale) / 2 : 0;
    return margin + (at + 0.5) / axis.scale - 0.5;
  }

  double nearest(const ResizedAxis& axis, double at) const {
    // A scale such as 4/3 is inexact, which must not decide on which side of a tie we fall.
    const double tie = std::round(2 * at) / 2;
    if (std::abs(at - tie) < 2e-7 * std::max(at, 1.0)) at = tie;
    if (is_old) return axis.scale < 1 ? std::ceil(at) : std::floor(at);
    if (rounding == "floor") return std::floor(at);
    if (rounding == "ceil") return std::ceil(at);
    return rounding == "round_prefer_ceil" ? std::floor(at + 0.5) : std::ceil(at - 0.5);
  }

  double filter(double distance) const {
    return mode == "cubic" ? cubic_weight(distance, cubic_a)
                           : std::max(1 - std::abs(distance), 0.0);
  }

  Taps taps_at(const ResizedAxis& axis, double at) const {
    const auto last = static_cast<double>(axis.input - 1);
    if (coordinates == "tf_crop_and_resize" && !(at >= -1e-9 && at <= last + 1e-9)) return {};
    const auto inside = [&](double x) { return static_cast<Index>(std::clamp(x, 0.0, last)); };
    if (mode == "nearest") return {{inside(nearest(axis, at)), 1}};

    const double squeeze = antialias ? std::min(axis.scale, 1.0) : 1;
    const double reach = (mode == "cubic" ? 2 : 1) / squeeze;
    Taps taps;
    double total = 0;
    for (auto i = static_cast<Index>(std::ceil(at - reach)); i <= at + reach; ++i) {
      const double weight = filter((i - at) * squeeze);
      if (weight == 0 || (exclude_outside && inside(i) != i)) continue;
      if (taps.empty() || taps.back().position != inside(i)) taps.push_back({inside(i), 0});
      taps.back().weight += weight;
      total += weight;
    }
    for (Tap& tap : taps) tap.weight /= total;
    return taps;
  }

  Table table_for(const ResizedAxis& axis) const {
    Table table;
    for (Index i = 0; i < axis.output; ++i) {
      table.push_back(is_changed(axis) ? taps_at(axis, source_of(axis, i)) : Taps{{i, 1}});
    }
    return table;
  }

  static bool is_changed(const ResizedAxis& axis) {
    return axis.scale != 1 || axis.start != 0 || axis.end != 1;
  }

  /// Resizes two neighbouring axes with the fast kernel. Gives null if that cannot do it.
  Value* resample(Builder& b, Value* x, const std::vector<ResizedAxis>& axes, Index first) const {
    const auto rows = as_blends(table_for(axes[first]));
    const auto columns = as_blends(table_for(axes[first + 1]));
    if (!rows || !columns) return nullptr;
    Resample op;
    op.rows = *rows;
    op.columns = *columns;
    Shape shape = x->shape();
    const Index outer = size_between(shape, 0, first);
    const Index inner = size_between(shape, first + 2, x->rank());
    if (x->rank() == 4 && first == 2) return b.add(op, {x});
    x = b.move_axis(b.reshape(x, {outer, shape[first], shape[first + 1], inner}), 3, 1);
    shape[first] = axes[first].output;
    shape[first + 1] = axes[first + 1].output;
    return b.reshape(b.move_axis(b.add(op, {x}), 1, 3), shape);
  }

  /// Nearest neighbours along one axis, bit for bit.
  Value* copy_nearest(Builder& b, Value* x, const ResizedAxis& resized, Index axis) const {
    std::vector<Index> sources;
    for (const Taps& taps : table_for(resized)) {
      sources.push_back(taps.empty() ? resized.input : taps.front().position);
    }
    x = b.pad(x, axis, 0, 1, b.filled(outside, x->dtype()));
    Value* indices = b.constant(Tensor::from({resized.output}, sources));
    return call(b, "Gather", {x, indices}, {{"axis", axis}});
  }

  Values expand(Builder& b, const Inputs& in) const override {
    std::vector<ResizedAxis> axes = resolve(in);
    const bool rounds = !is_float(in[0]->dtype()) && mode != "nearest";
    Value* x = rounds ? b.cast(in[0], DType::f64) : in[0];
    // The last axis is gathered an element at a time, so it comes where the others are shortest.
    for (Index axis = 0; mode != "nearest" && axis + 1 < x->rank(); ++axis) {
      ResizedAxis& resized = axes[axis];
      if (resized.output >= resized.input) continue;
      const Table table = table_for(resized);
      if (as_blends(table)) continue;
      x = interpolate(b, x, axis, table, outside);
      resized = {resized.output, resized.output};
    }
    for (Index axis = x->rank() - 1; axis >= 0; --axis) {
      if (!is_changed(axes[axis])) continue;
      if (!is_float(x->dtype()) && size_of(x->dtype()) == 8) {  // More than a double holds.
        x = copy_nearest(b, x, axes[axis], axis);
        continue;
      }
      // A picture's rows and columns go together, even if only its rows change.
      const Index first = x->rank() == 4 && axis == 2 && !is_changed(axes[1]) ? 2 : axis - 1;
      const bool has_pair = first >= 0 && (first < axis || !is_changed(axes[3]));
      if (Value* y = has_pair && x->size() > 0 ? resample(b, x, axes, first) : nullptr) {
        x = y;
        axis = first;
      } else {
        x = interpolate(b, x, axis, table_for(axes[axis]), outside);
      }
    }
    if (!rounds) return {x};
    return {b.cast(b.unary(x, {UnaryKind::round}), in[0]->dtype())};
  }
};

}  // namespace

Definitions resize_operators() {
  return {{"Resize", bind<Resize>, always}, {"Upsample", bind<Resize>, always}};
}

}  // namespace tercel::onnx
