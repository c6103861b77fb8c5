#pragma once

// How a picture becomes a network's input, as plain data that the reference and every kernel share.
// CUDA files include this, so it stays within C++17.

#include <cstdint>

namespace tercel {

/// The run of a frame's rows, or columns, from which one of the network's is blended.
struct Tap {
  int first = -1;  ///< Negative in the margin that the picture does not cover.
  int last = -1;

  constexpr bool is_margin() const { return first < 0; }
  constexpr int count() const { return last - first + 1; }
};

/// The weights of a run are integers, in which one is two to this power. They are Pillow's, so that
/// its filters give the same bytes here, on every device.
inline constexpr int weight_bits = 22;
inline constexpr int whole_weight = 1 << weight_bits;

/// The byte nearest to a weighted sum of bytes.
constexpr int weighted_byte(int sum) {
  const int value = (sum + whole_weight / 2) >> weight_bits;
  return value < 0 ? 0 : value > 255 ? 255 : value;
}

/// The share of the last pixel in a run of one or two, which has two weights in either case.
constexpr float share_of_last(const int* weights) {
  return static_cast<float>(weights[1]) * (1.0F / whole_weight);
}

/// OpenCV blends bytes with weights of this many bits.
inline constexpr int coarse_weight_bits = 11;

/// Its blend of two pixels above two others, to the bit. The weights are those of the right and of
/// the lower ones. T is an int, or a vector of them.
template <class T>
constexpr T coarse_blend(const T (&pixels)[4], T across, T down) {
  constexpr int one = 1 << coarse_weight_bits;
  const T upper = (pixels[0] * (one - across) + pixels[1] * across) >> 4;
  const T lower = (pixels[2] * (one - across) + pixels[3] * across) >> 4;
  return ((upper * (one - down) >> 16) + (lower * down >> 16) + 2) >> 2;
}

/// A place in a picture. Pixel i reaches from i to i + 1, so its centre is at i + 0.5.
struct Spot {
  float x = 0;
  float y = 0;
};

/// A projective map between two pictures' spots: (x, y, 1) times the rows, over the last of them.
struct Warp {
  float rows[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};

  constexpr Spot operator()(float x, float y) const {
    const float depth = rows[2][0] * x + rows[2][1] * y + rows[2][2];
    return {(rows[0][0] * x + rows[0][1] * y + rows[0][2]) / depth,
            (rows[1][0] * x + rows[1][1] * y + rows[1][2]) / depth};
  }
};

/// The two pixels around a spot, along one axis of a frame.
struct Neighbours {
  int first;
  int last;
  float share;   ///< Of `last`.
  float inside;  ///< How much of the blend lies in the frame, and not past its edge.

  constexpr Neighbours(float spot, int size) : first(0), last(0), share(0), inside(0) {
    const auto end = static_cast<float>(size);
    const float position = at_most(spot - 0.5F, end - 1);
    first = position < end - 1 ? static_cast<int>(position) : size - 1;
    last = first + 1 < size ? first + 1 : first;
    share = position - static_cast<float>(first);
    inside = at_most((spot < end - spot ? spot : end - spot) + 0.5F, 1);
  }

 private:
  /// From zero to `most`, whatever `value` is.
  static constexpr float at_most(float value, float most) {
    return value > 0 ? (value < most ? value : most) : 0;
  }
};

/// How a picture's pixels are drawn from its frame.
enum class Sampling : std::uint8_t {
  /// Runs of one or two rows and columns, blended without rounding.
  blended,
  /// The same by `coarse_blend`.
  blended_coarsely,
  /// Runs of any length. Each row is filtered and rounded to bytes, and then each column.
  filtered,
  /// Bilinear under a warp, with the margin all around the frame.
  warped,
  /// The same with the frame's edge repeated all around it.
  warped_with_edges,
};

constexpr bool is_blended(Sampling sampling) {
  return sampling == Sampling::blended || sampling == Sampling::blended_coarsely;
}

constexpr bool is_warped(Sampling sampling) {
  return sampling == Sampling::warped || sampling == Sampling::warped_with_edges;
}

/// Colour c of red, green and blue is `offsets[c]` plus the dot product of `weights[c]` with Y, U
/// and V, and then clamped to 0..255.
struct YuvToRgb {
  float weights[3][3] = {};
  float offsets[3] = {};

  constexpr float colour(int which, float y, float u, float v) const {
    const float value =
        weights[which][0] * y + weights[which][1] * u + weights[which][2] * v + offsets[which];
    return value < 0 ? 0 : value > 255 ? 255 : value;
  }
};

/// One picture's part of a network's input, which holds dense float32.
struct PictureFormat {
  int width = 0;
  int height = 0;
  int channels = 3;
  bool channels_last = false;

  /// Channel c is `offsets[c]` plus the dot product of `weights[c]` with red, green and blue. That
  /// covers the order of colours, grey, and normalising.
  float weights[3][3] = {};
  float offsets[3] = {};

  float margin[3] = {};  ///< Red, green and blue where there is no picture.

  constexpr int size() const { return width * height * channels; }
  constexpr int pixel_stride() const { return channels_last ? channels : 1; }
  constexpr int channel_stride() const { return channels_last ? 1 : width * height; }

  constexpr float value(int channel, float red, float green, float blue) const {
    return weights[channel][0] * red + weights[channel][1] * green + weights[channel][2] * blue +
           offsets[channel];
  }
};

}  // namespace tercel
