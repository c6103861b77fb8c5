#pragma once

// Where RoiAlign's kernels take their samples. CUDA files include this, so it stays within C++17.

namespace tercel {

struct RegionRule {
  float scale;         ///< From a region's coordinates to pixels.
  bool half_pixel;     ///< Pixel centres are at halves. Otherwise a region spans at least a pixel.
  int sampling_ratio;  ///< Samples along each axis of a bin. With 0, one for each pixel that it
                       ///< spans.
};

/// The samples of one bin along one axis.
class BinSamples {
 public:
  /// Two neighbouring pixels, and the share of the second. Both are inside the image.
  struct Blend {
    int low;
    int high;
    float fraction;
  };

  int count = 0;  ///< All of them, by which the mean divides.
  int first = 0;  ///< None outside [first, last) is near the image, which bounds the work.
  int last = 0;

  /// For a region from `start` to `end`, along an axis of `length` pixels.
  constexpr BinSamples(const RegionRule& rule, float start, float end, int bin, int bins,
                       int length)
      : length_(length) {
    constexpr float farthest = 1e9F;
    float extent = (end - start) * rule.scale;
    if (!rule.half_pixel && extent < 1) extent = 1;
    count = last = rule.sampling_ratio;
    if (count == 0 && extent > 0 && extent < farthest) {
      // In integers, since a quotient of floats may round across a whole number.
      const int whole = static_cast<int>(extent);
      count = (whole + (static_cast<float>(whole) < extent ? 1 : 0) + bins - 1) / bins;
    }
    if (count == 0) return;
    const float size = extent / static_cast<float>(bins);
    step_ = size / static_cast<float>(count);
    origin_ = start * rule.scale - (rule.half_pixel ? 0.5F : 0) + static_cast<float>(bin) * size +
              step_ / 2;
    if (rule.sampling_ratio > 0) return;
    const float before = (-1 - origin_) / step_;
    first = before > 0 && before < farthest ? static_cast<int>(before) : 0;
    last =
        first + 2 * length + 4 < count ? first + 2 * length + 4 : count;  // Steps are over a half.
  }

  /// One within a pixel of the image moves onto it, and one further out counts as zero.
  constexpr bool is_near(int sample) const {
    return at(sample) >= -1 && at(sample) <= static_cast<float>(length_);
  }

  constexpr Blend blend(int sample) const {
    const float inside = at(sample) > 0 ? at(sample) : 0;
    const int low = static_cast<int>(inside);
    if (low >= length_ - 1) return {length_ - 1, length_ - 1, 0};
    return {low, low + 1, inside - static_cast<float>(low)};
  }

 private:
  constexpr float at(int sample) const { return origin_ + static_cast<float>(sample) * step_; }

  int length_;
  float origin_ = 0;
  float step_ = 0;
};

}  // namespace tercel
