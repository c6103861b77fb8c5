// Reductions, softmax and layer norm. Each is written once, over either way of holding lines.

#include "cpu/micro/kernels.h"
#include "cpu/micro/math.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// Combines `item(i)` for each i below `count`. Four chains hide the latency of `combine`, and
/// starting them afresh for each block keeps the rounding error of a long sum small.
template <class Item, class Combine>
Vector fold_items(Index count, float neutral, Item item, Combine combine) {
  constexpr Index block = 256;
  Vector total = splat(neutral);
  Index i = 0;
  while (count >= 8 && i + 4 <= count) {
    Vector chains[4] = {splat(neutral), splat(neutral), splat(neutral), splat(neutral)};
    for (const Index end = i + block < count ? i + block : count; i + 4 <= end; i += 4) {
      TERCEL_UNROLL
      for (int j = 0; j < 4; ++j) chains[j] = combine(chains[j], item(i + j));
    }
    total = combine(total, combine(combine(chains[0], chains[1]), combine(chains[2], chains[3])));
  }
  for (; i < count; ++i) total = combine(total, item(i));
  return total;
}

Vector lane_numbers() {
  Vector numbers{};
  for (int lane = 0; lane < lanes; ++lane) numbers[lane] = static_cast<float>(lane);
  return numbers;
}

/// One line whose elements are adjacent. What it folds to is the same in every lane.
struct AdjacentLine {
  const float* input;
  float* output;
  Index length;

  /// Combines `term(x)` over the elements x.
  template <class Term, class Combine>
  Vector fold(float neutral, Term term, Combine combine) const {
    return across_lanes(fold_each_lane(neutral, term, combine), combine);
  }

  template <class Term, class Combine>
  Vector fold_each_lane(float neutral, Term term, Combine combine) const {
    const Index whole = length / lanes;
    Vector total =
        fold_items(whole, neutral, [&](Index i) { return term(load(input + i * lanes)); }, combine);
    if (const Index rest = length % lanes; rest > 0) {
      const Vector last = term(load(input + whole * lanes, lanes_for(rest)));
      total = combine(total, lane_numbers() < static_cast<float>(rest) ? last : splat(neutral));
    }
    return total;
  }

  /// Writes `function(x, beside)`, where `beside(array)` gives the array's element for x's place.
  template <class Function>
  void map(Function function) const {
    for_vectors(length, [&](Index i, auto part) {
      const auto beside = [&](const float* array) { return load(array + i, part); };
      store(output + i, function(load(input + i, part), beside), part);
    });
  }

  AdjacentLine written() const { return {output, output, length}; }
};

/// The same for a line in each lane.
struct LinesInLanes {
  Rows<const float> input;
  Rows<float> output;
  Index length;
  FirstLanes part;

  template <class Term, class Combine>
  Vector fold(float neutral, Term term, Combine combine) const {
    return fold_items(
        length, neutral, [&](Index i) { return term(load(input[i], part)); }, combine);
  }

  template <class Function>
  void map(Function function) const {
    for (Index i = 0; i < length; ++i) {
      const auto beside = [&](const float* array) { return splat(array[i]); };
      store(output[i], function(load(input[i], part), beside), part);
    }
  }

  LinesInLanes written() const { return {output, output, length, part}; }
};

/// What a pass over each line of a group has found.
constexpr Index group_lines = 8;
using PerLine = Vector[group_lines];

/// Calls `visit(each)` for each group of lines, where `each(pass)` calls `pass(line, index)` for
/// the lines of the group. A pass over a short line mostly waits for its own results, and those
/// over several lines overlap.
template <class Visit>
[[gnu::flatten]] void for_groups(const Lines& lines, Visit visit) {
  if (!lines.side_by_side) {
    const Index step = lines.length <= 512 ? group_lines : 1;
    for (Index first = 0; first < lines.count; first += step) {
      visit([&](auto pass) {
        for (Index i = first; i < first + step && i < lines.count; ++i) {
          pass(AdjacentLine{lines.input[i], lines.output[i], lines.length}, i - first);
        }
      });
    }
    return;
  }
  for (Index i = 0; i < lines.count; i += lanes) {
    const LinesInLanes line{{lines.input.data + i, lines.input.stride},
                            {lines.output.data + i, lines.output.stride},
                            lines.length,
                            lanes_for(lines.count - i)};
    visit([&](auto pass) { pass(line, 0); });
  }
}

constexpr auto itself = [](Vector x) { return x; };
constexpr auto sum = [](Vector a, Vector b) { return a + b; };
constexpr auto most = [](Vector a, Vector b) { return max(a, b); };  ///< It may lose a NaN.
constexpr auto larger = [](Vector a, Vector b) { return is_nan(a) ? a : max(a, b); };
constexpr auto smaller = [](Vector a, Vector b) { return is_nan(a) ? a : min(a, b); };

/// A vector's worth of lines, from `first` on, each to its own lane. They share their shuffles, of
/// which a line alone would wait for several in a row.
template <class Combine>
Vector fold_adjacent_lines(const Lines& lines, Index first, float neutral, Combine combine) {
  Vector totals[lanes];
  for (Index i = 0; i < lanes; ++i) {
    const AdjacentLine line{lines.input[first + i], nullptr, lines.length};
    totals[i] = first + i < lines.count ? line.fold_each_lane(neutral, itself, combine) : Vector{};
  }
  TERCEL_UNROLL
  for (int half = lanes / 2; half > 0; half /= 2) {
    TERCEL_UNROLL
    for (int i = 0; i < half; ++i) {
      totals[i] =
          combine(zip_low(totals[i], totals[i + half]), zip_high(totals[i], totals[i + half]));
    }
  }
  return totals[0];
}

template <class Combine>
[[gnu::flatten]] void reduce_with(const Lines& lines, float neutral, Combine combine,
                                  float divisor = 1) {
  for (Index first = 0; first < lines.count; first += lanes) {
    const FirstLanes part = lanes_for(lines.count - first);
    if (lines.side_by_side) {
      const LinesInLanes line{
          {lines.input.data + first, lines.input.stride}, {}, lines.length, part};
      store(lines.output.data + first, line.fold(neutral, itself, combine) / divisor, part);
      continue;
    }
    const Vector results = fold_adjacent_lines(lines, first, neutral, combine) / divisor;
    for (int i = 0; i < lanes && first + i < lines.count; ++i)
      *lines.output[first + i] = results[i];
  }
}

}  // namespace

void reduce(const Lines& lines, Reduction reduction) {
  switch (reduction) {
    case Reduction::sum: return reduce_with(lines, 0, sum);
    case Reduction::mean: return reduce_with(lines, 0, sum, static_cast<float>(lines.length));
    case Reduction::max: return reduce_with(lines, -infinity, larger);
    case Reduction::min: return reduce_with(lines, infinity, smaller);
  }
}

void softmax(const Lines& lines) {
  for_groups(lines, [](auto each) {
    PerLine peaks;
    PerLine scales;
    each([&](auto line, Index i) { peaks[i] = line.fold(-infinity, itself, most); });
    each([&](auto line, Index i) {
      line.map([peak = peaks[i]](Vector x, auto /*beside*/) { return exp(x - peak); });
    });
    each([&](auto line, Index i) { scales[i] = 1 / line.written().fold(0, itself, sum); });
    each([&](auto line, Index i) {
      line.written().map([scale = scales[i]](Vector x, auto /*beside*/) { return x * scale; });
    });
  });
}

void log_softmax(const Lines& lines) {
  for_groups(lines, [](auto each) {
    PerLine peaks;
    PerLine logs;
    each([&](auto line, Index i) { peaks[i] = line.fold(-infinity, itself, most); });
    each([&](auto line, Index i) {
      const Vector peak = peaks[i];
      const auto is_peak = [peak](Vector x) { return x == peak ? splat(1) : Vector{}; };
      const auto lesser = [peak](Vector x) { return x - peak == 0 ? Vector{} : exp(x - peak); };
      logs[i] = log1p(line.fold(0, is_peak, sum) - 1 + line.fold(0, lesser, sum));
    });
    each([&](auto line, Index i) {
      line.map(
          [peak = peaks[i], log = logs[i]](Vector x, auto /*beside*/) { return x - peak - log; });
    });
  });
}

[[gnu::flatten]] void exponentiate(Rows<float> scores, Rows<float> factors, Extent extent) {
  const Index vectors = ceil_div(extent.columns, lanes);
  const Index last = (vectors - 1) * lanes;
  const auto exists = lane_numbers() < static_cast<float>(extent.columns - last);
  const Index step = extent.columns <= 512 ? group_lines : 1;
  for (Index first = 0; first < extent.rows; first += step) {
    const Index end = first + step < extent.rows ? first + step : extent.rows;
    for (Index row = first; row < end; ++row) {
      float* line = scores[row];
      store(line + last, exists ? load(line + last) : splat(-infinity));
      const auto item = [=](Index i) { return load(line + i * lanes); };
      store(factors[row], across_lanes(fold_items(vectors, -infinity, item, most), most));
    }
    for (Index row = first; row < end; ++row) {
      const auto item = [line = scores[row], peak = load(factors[row])](Index i) {
        const Vector power = exp(load(line + i * lanes) - peak);
        store(line + i * lanes, power);
        return power;
      };
      store(factors[row], fold_items(vectors, 0, item, sum));
    }
    for (Index row = first; row < end; ++row)
      store(factors[row], 1 / across_lanes(load(factors[row]), sum));
  }
}

void layer_norm(const Lines& lines, float epsilon, const float* scale, const float* bias) {
  const auto length = static_cast<float>(lines.length);
  for_groups(lines, [&](auto each) {
    PerLine means;
    PerLine factors;
    each([&](auto line, Index i) { means[i] = line.fold(0, itself, sum) / length; });
    each([&](auto line, Index i) {
      const auto deviation = [mean = means[i]](Vector x) { return (x - mean) * (x - mean); };
      factors[i] = 1 / sqrt(line.fold(0, deviation, sum) / length + epsilon);
    });
    each([&](auto line, Index i) {
      line.map([=, mean = means[i], factor = factors[i]](Vector x, auto beside) {
        const Vector y = (x - mean) * (scale != nullptr ? factor * beside(scale) : factor);
        return bias != nullptr ? y + beside(bias) : y;
      });
    });
  });
}

}  // namespace tercel::cpu::TERCEL_ISA
