// ArgMax and ArgMin. Floats are compared as integers, which gives NaN a place in their order.

#include "cpu/micro/kernels.h"
#include "cpu/micro/math.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

/// The best that each lane has seen. The first among equals stays.
struct Leaders {
  Integers keys = INT32_MIN - Integers{};
  Integers positions{};

  void offer(Integers new_keys, Integers new_positions) {
    positions = new_keys > keys ? new_positions : positions;
    keys = new_keys > keys ? new_keys : keys;
  }
};

/// The better element has the larger key.
Integers keys_of(Vector x, bool largest) {
  const auto magnitude = __builtin_bit_cast(Integers, abs(x));
  const Integers order = is_nan(x)                             ? INT32_MAX - Integers{}
                         : __builtin_bit_cast(Integers, x) < 0 ? -magnitude
                                                               : magnitude;
  return order ^ (largest ? 0 : -1);
}

Integers largest_lane(Integers v) {
  const auto larger = [](Vector a, Vector b) {
    return __builtin_bit_cast(Integers, a) > __builtin_bit_cast(Integers, b) ? a : b;
  };
  return __builtin_bit_cast(Integers, across_lanes(__builtin_bit_cast(Vector, v), larger));
}

std::int32_t best_in_line(const float* line, int length, bool largest) {
  Integers positions{};
  for (int lane = 0; lane < lanes; ++lane) positions[lane] = lane;
  Leaders leaders;
  for_vectors(length, [&](Index i, auto part) {
    const Integers keys = keys_of(load(line + i, part), largest);
    leaders.offer(i + lanes <= length ? keys : positions < length ? keys : leaders.keys, positions);
    positions += lanes;
  });
  const auto wins = leaders.keys == largest_lane(leaders.keys);
  return -largest_lane(wins ? -leaders.positions : INT32_MIN - Integers{})[0];
}

}  // namespace

[[gnu::flatten]] void find_best(const Lines& lines, bool largest, std::int32_t* positions) {
  const auto length = static_cast<int>(lines.length);
  if (!lines.side_by_side) {
    for (Index i = 0; i < lines.count; ++i)
      positions[i] = best_in_line(lines.input[i], length, largest);
    return;
  }
  for_vectors(lines.count, [&](Index first, auto part) {
    Leaders leaders;
    for (int i = 0; i < length; ++i)
      leaders.offer(keys_of(load(lines.input[i] + first, part), largest), i - Integers{});
    store(reinterpret_cast<float*>(positions + first),
          __builtin_bit_cast(Vector, leaders.positions), part);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA
