#include <type_traits>

#include "cpu/micro/bytes.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// As `for_vectors`, with a mask that the compiler knows to be full for whole vectors.
template <class Visit>
[[gnu::always_inline]] inline void for_columns(Index columns, Visit visit) {
  Index column = 0;
  for (; column + lanes <= columns; column += lanes) visit(column, FirstLanes(lanes));
  if (column < columns) visit(column, lanes_for(columns - column));
}

struct Identity {
  Vector operator()(Vector x) const { return x; }
};

/// One vector of channels, down the rows. Each instruction here costs as much as a step of the
/// product, so whatever is linear is folded into `scale_` and `shift_`.
template <Residual Kind, class Activation>
class Column {
 public:
  Column(Rows<const float> sums, const Requantization& to, Index column, Activation activation)
      : activation_(activation),
        sums_{sums.data + column, sums.stride},
        residual_{Kind == Residual::none ? nullptr : to.residual.data + column, to.residual.stride},
        scale_(load(to.scales + column)),
        shift_(load(to.shifts + column)),
        residual_scale_(to.grids.residual.scale),
        sums_are_integers_(to.corrections != nullptr) {
    if (sums_are_integers_)
      correction_ = bits_of(load(reinterpret_cast<const float*>(to.corrections + column)));
    if (to.grids.output.has_bytes()) {
      per_unit_ = 1 / to.grids.output.scale;
      zero_ = static_cast<float>(to.grids.output.zero);
    }
    const float residual_zero = residual_scale_ * static_cast<float>(to.grids.residual.zero);
    if (Kind == Residual::before_activation) shift_ -= residual_zero;
    if (Kind == Residual::after_activation) zero_ -= residual_zero * per_unit_;
    if (is_linear || Kind == Residual::after_activation) residual_scale_ *= per_unit_;
    if (is_linear) {
      scale_ *= per_unit_;
      shift_ = multiply_add(shift_, per_unit_, zero_);
    }
  }

  /// In steps of the output's grid, if it has one.
  Vector result(Index row, FirstLanes part = FirstLanes(lanes)) const {
    const auto with_residual = [&](Vector x) {
      return multiply_add(to_floats(load_bytes(residual_[row], part)), residual_scale_, x);
    };
    Vector x = load(sums_[row]);
    if (sums_are_integers_) x = to_floats(__builtin_bit_cast(Integers, bits_of(x) + correction_));
    x = multiply_add(x, scale_, shift_);
    if (Kind == Residual::before_activation) x = with_residual(x);
    if (!is_linear) x = multiply_add(activation_(x), per_unit_, zero_);
    return Kind == Residual::after_activation ? with_residual(x) : x;
  }

 private:
  static constexpr bool is_linear = std::is_same_v<Activation, Identity>;

  Activation activation_;
  Rows<const float> sums_;
  Rows<const Byte> residual_;
  Vector scale_;
  Vector shift_;
  Bits correction_{};
  float residual_scale_;
  bool sums_are_integers_;
  float per_unit_ = 1;
  float zero_ = 0;
};

template <class ResultOf>
void store_four(Byte* to, Index stride, ResultOf result_of) {
  Integers four[4];
  TERCEL_UNROLL
  for (int i = 0; i < 4; ++i) four[i] = nearest_integers(min(result_of(i), splat(255)));
  store_four_rows(to, stride, four);
}

template <Residual Kind, class Activation>
[[gnu::flatten, gnu::noinline]] void finish_rows(Rows<float> sums, const Requantization& given,
                                                 Extent extent, Activation activation) {
  // A copy, since a store of bytes might change anything that the compiler cannot see all of.
  const Requantization to = given;
  const bool gives_bytes = to.grids.output.has_bytes();
  const auto column_at = [&](Index first) {
    return Column<Kind, Activation>(sums, to, first, activation);
  };

  // Four vectors are narrowed at once: side by side where the rows are wide enough, which needs a
  // quarter of the stores, and else one below the other.
  Index first = 0;
  for (; gives_bytes && first + 4 * lanes <= extent.columns; first += 4 * lanes) {
    const Column<Kind, Activation> columns[] = {column_at(first), column_at(first + lanes),
                                                column_at(first + 2 * lanes),
                                                column_at(first + 3 * lanes)};
    for (Index row = 0; row < extent.rows; ++row) {
      store_four(to.bytes[row] + first, lanes, [&](int i) { return columns[i].result(row); });
    }
  }
  // Floats go two vectors at a time, which halves the visits to each cache line.
  for (; !gives_bytes && first + 2 * lanes <= extent.columns; first += 2 * lanes) {
    const auto left = column_at(first);
    const auto right = column_at(first + lanes);
    for (Index row = 0; row < extent.rows; ++row) {
      store(to.floats[row] + first, left.result(row));
      store(to.floats[row] + first + lanes, right.result(row));
    }
  }
  for (; first < extent.columns; first += lanes) {
    const auto column = column_at(first);
    Index row = 0;
    for (; gives_bytes && first + lanes <= extent.columns && row + 4 <= extent.rows; row += 4) {
      store_four(to.bytes[row] + first, to.bytes.stride,
                 [&](int i) { return column.result(row + i); });
    }
    for (const FirstLanes part = lanes_for(extent.columns - first); row < extent.rows; ++row) {
      const Vector y = column.result(row, part);
      gives_bytes ? store_saturated(to.bytes[row] + first, y, part)
                  : store(to.floats[row] + first, y, part);
    }
  }
}

template <class Activation>
void finish_with(Rows<float> sums, const Requantization& to, Extent extent, Activation activation) {
  using enum Residual;
  switch (to.epilogue.residual) {
    case none: return finish_rows<none>(sums, to, extent, activation);
    case before_activation: return finish_rows<before_activation>(sums, to, extent, activation);
    case after_activation: return finish_rows<after_activation>(sums, to, extent, activation);
  }
}

/// For the rarer activations: up to the activation in place, then it, then the rest.
void finish_in_three_passes(Rows<float> sums, const Requantization& to, Extent extent) {
  const bool adds_first = to.epilogue.residual == Residual::before_activation;
  Requantization first = to;
  first.epilogue = {adds_first ? Residual::before_activation : Residual::none};
  first.grids.output = {};
  first.floats = sums;
  requantize(sums, first, extent);
  unary(to.epilogue.activation, sums, sums, extent);

  const Vector ones = splat(1);
  const Vector zeros{};
  for (Index column = 0; column < extent.columns; column += lanes) {
    Requantization last = to.moved(0, column);
    last.epilogue = {adds_first ? Residual::none : to.epilogue.residual};
    last.corrections = nullptr;
    last.scales = reinterpret_cast<const float*>(&ones);
    last.shifts = reinterpret_cast<const float*>(&zeros);
    const Index left = extent.columns - column;
    requantize({sums.data + column, sums.stride}, last, {extent.rows, left < lanes ? left : lanes});
  }
}

/// Dense rows are one long row.
template <class From, class To>
Extent merged(Extent extent, Rows<From> from, Rows<To> to) {
  const bool dense = from.stride == extent.columns && to.stride == extent.columns;
  return dense ? Extent{1, extent.rows * extent.columns} : extent;
}

template <class Function>
[[gnu::flatten]] void narrow_with(Rows<const float> from, Rows<Byte> to, Extent extent,
                                  Function function) {
  extent = merged(extent, from, to);
  const Index wide = extent.columns - extent.columns % (Index{4} * lanes);
  for (Index row = 0; row < extent.rows; ++row) {
    const float* const source = from[row];
    Byte* const target = to[row];
    for (Index i = 0; i < wide; i += Index{4} * lanes) {
      store_four(target + i, lanes,
                 [&](Index j) { return max(function(load(source + i + j * lanes)), splat(0)); });
    }
    for_columns(extent.columns - wide, [&](Index i, FirstLanes part) {
      store_saturated(target + wide + i, function(load(source + wide + i, part)), part);
    });
  }
}

}  // namespace

void requantize(Rows<float> sums, const Requantization& to, Extent extent) {
  const auto [kind, alpha, beta] = to.epilogue.activation;
  const auto with = [&](auto activation) { finish_with(sums, to, extent, activation); };
  switch (kind) {
    case UnaryKind::identity: return with(Identity());
    case UnaryKind::clip: return with([a = alpha, b = beta](Vector x) { return clip(x, a, b); });
    case UnaryKind::leaky_relu:
      return with([a = alpha](Vector x) { return leaky_relu(x, splat(a)); });
    case UnaryKind::silu: return with([](Vector x) { return scaled_sigmoid(x, x); });
    default: return finish_in_three_passes(sums, to, extent);
  }
}

void widen(int zero, Rows<const Byte> from, Rows<float> to, Extent extent) {
  extent = merged(extent, from, to);
  for (Index row = 0; row < extent.rows; ++row) {
    for_columns(extent.columns, [&](Index i, FirstLanes part) {
      store(to[row] + i, to_floats(load_bytes(from[row] + i, part) - zero), part);
    });
  }
}

void narrow(Rows<const float> from, Rows<Byte> to, Extent extent) {
  narrow_with(from, to, extent, Identity());
}

void quantize(float scale, float zero, Rows<const float> from, Rows<Byte> to, Extent extent) {
  // Adding this rounds to an integer whatever does not saturate anyway.
  constexpr float rounder = 0x1.8p23F;
  narrow_with(from, to, extent, [=](Vector x) { return x / scale + rounder + (zero - rounder); });
}

Span span_of(Rows<const float> values, Extent extent) {
  // As signed integers, the bits of positive floats are the largest, and as unsigned integers those
  // of negative ones. Both have the order of the magnitudes, with NaN on top.
  Integers highest{};
  Bits lowest{};
  for (Index row = 0; row < extent.rows; ++row) {
    for_vectors(extent.columns, [&](Index i, auto part) {
      const Bits bits = bits_of(load(values[row] + i, part));
      const auto with_sign_bit = __builtin_bit_cast(Integers, bits);
      highest = with_sign_bit > highest ? with_sign_bit : highest;
      lowest = bits > lowest ? bits : lowest;
    });
  }
  Span span;
  for (int lane = 0; lane < lanes; ++lane) {
    const std::uint32_t below = lowest[lane] > sign_bit ? lowest[lane] - sign_bit : 0;
    const auto above = static_cast<std::uint32_t>(highest[lane]);
    span = {below > span.below ? below : span.below, above > span.above ? above : span.above};
  }
  return span;
}

void spell(Spelling spelling, Rows<const Byte> from, Rows<Byte> to, Extent extent) {
  const Index element_bytes = 4 / spelling.word_elements;
  if (from.stride == extent.columns && to.stride == extent.columns * element_bytes) {
    extent = {1, extent.rows * extent.columns};
  }
  for (Index row = 0; row < extent.rows; ++row) {
    const Byte* __restrict const source = from[row];
    Byte* __restrict const target = to[row];
    if (element_bytes == 2) {
      auto* __restrict const shorts = reinterpret_cast<std::int16_t*>(target);
      for (Index i = 0; i < extent.columns; ++i)
        shorts[i] = static_cast<std::int16_t>(source[i] - spelling.input_bias);
    } else if (spelling.input_bias != 0) {
      for (Index i = 0; i < extent.columns; ++i) target[i] = source[i] - spelling.input_bias;
    } else {
      std::memcpy(target, source, extent.columns);
    }
  }
}

void interleave_planes(Rows<const Byte> planes, Byte* pixels, Extent extent) {
  for_columns(extent.columns, [&](Index i, FirstLanes part) {
    Integers words{};
    TERCEL_UNROLL
    for (int plane = 0; plane < 4; ++plane) {
      if (plane < extent.rows) words |= load_bytes(planes[plane] + i, part) << (8 * plane);
    }
    store(reinterpret_cast<float*>(pixels) + i, __builtin_bit_cast(Vector, words), part);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA
