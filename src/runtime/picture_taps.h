#pragma once

// How a picture becomes a network's input, as plain data that the reference and every kernel share.
// CUDA files include this, so it stays within C++17.

namespace tercel {

/// The two rows, or columns, of a picture from which one of the network's is blended.
struct Tap {
  int first = -1;  ///< Negative in the margin that the picture does not cover.
  int second = -1;
  float fraction = 0;  ///< The share of `second`, which equals `first` where this is zero.
};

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

  float margin = 0;  ///< Red, green and blue alike, where there is no picture.

  constexpr int size() const { return width * height * channels; }
  constexpr int pixel_stride() const { return channels_last ? channels : 1; }
  constexpr int channel_stride() const { return channels_last ? 1 : width * height; }

  constexpr float value(int channel, float red, float green, float blue) const {
    return weights[channel][0] * red + weights[channel][1] * green + weights[channel][2] * blue +
           offsets[channel];
  }
};

}  // namespace tercel
