#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace tercel::quantize {

/// The values that a tensor's 8 bits stand for: scale * (q - zero_point), for q in [-128, 127].
struct Grid {
  float scale = 1;
  int zero_point = 0;

  /// Covers the range, which holds zero.
  static Grid over(double low, double high, bool symmetric);

  /// `x`, quantised and dequantised.
  float nearest(float x) const;
};

enum class Method : std::uint8_t { min_max, percentile, entropy, least_error };

/// From "min-max", "percentile", "entropy" or "least-error".
Method parse_method(std::string_view name);
const char* name_of(Method method);

/// The distribution of a tensor, gathered in one pass. Its bins double in width as larger values
/// come, so it merges exactly. Zeros are left out, since every grid holds them.
class Histogram {
 public:
  /// Fails on a value that is not finite.
  void add(std::span<const float> values);
  void merge(Histogram other);

  Grid choose(Method method, bool symmetric) const;

 private:
  static constexpr int half = 4096;  ///< Bins on each side of zero.

  void widen_to(double width);
  double centre(int bin) const { return (bin - half + 0.5) * width_; }
  double quantile(double share) const;
  double squared_error(const Grid& grid) const;
  Grid with_least_error(bool symmetric) const;
  double entropy_threshold(bool symmetric) const;

  std::vector<std::int64_t> counts_ = std::vector<std::int64_t>(2 * half);
  double width_ = 0x1p-60;
  float low_ = 0;
  float high_ = 0;
};

}  // namespace tercel::quantize
