#include "passes/fusion/integer_filters.h"

#include <algorithm>
#include <cmath>

namespace tercel::fusion {
namespace {

/// To the nearest integer, for numbers below 2^22, without a call.
float rounded(float x) { return x + 0x1.8p23F - 0x1.8p23F; }

/// The fewest steps into which `largest` divides so that every weight is a whole number of them.
std::optional<float> steps_in_largest(std::span<const float> filter, float largest) {
  for (int count = 1; count <= 255; ++count) {
    const float per_unit = static_cast<float>(count) / largest;
    const float tolerance = 1e-6F * static_cast<float>(count);  // A few roundings of a float.
    const auto is_whole = [&](float weight) {
      return std::abs(weight * per_unit - rounded(weight * per_unit)) <= tolerance;
    };
    if (std::ranges::all_of(filter, is_whole)) return count;
  }
  return std::nullopt;
}

}  // namespace

std::optional<IntegerFilters> find_integer_filters(const Tensor& weights) {
  const Tensor aligned = weights.aligned();
  const Index depth = weights.size() / weights.shape()[0];
  IntegerFilters found{std::vector<std::int8_t>(weights.size())};
  for (Index start = 0; start < weights.size(); start += depth) {
    const std::span filter = aligned.values<float>().subspan(start, depth);
    const auto [least, most] = std::ranges::minmax(filter);
    const float largest = least == 0 && most == 0 ? 1 : std::max(-least, most);
    const std::optional<float> count = steps_in_largest(filter, largest);
    if (!count || !std::isnormal(largest / *count)) return std::nullopt;

    const float per_unit = *count / largest;
    const float low = rounded(least * per_unit);
    const float high = rounded(most * per_unit);
    if (high - low > 255) return std::nullopt;
    const float offset = std::clamp(0.0F, high - 127, low + 128);
    std::ranges::transform(filter, found.steps.begin() + start, [=](float weight) {
      return static_cast<std::int8_t>(rounded(weight * per_unit) - offset);
    });
    found.offsets.push_back(offset);
    found.scales.push_back(largest / *count);
  }
  return found;
}

}  // namespace tercel::fusion
