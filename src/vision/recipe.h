#pragma once

#include "runtime/pictures.h"
#include "vision/outline.h"
#include "vision/settings.h"

namespace tercel {

/// How a family of models was trained to see pictures, in the words of the flags.
struct Conventions {
  const char* fit = "stretch";
  const char* channels = "rgb";
  const char* mean = "0";
  const char* std = "255";
  const char* pad = "114";
};

inline constexpr Conventions imagenet_conventions{
    .fit = "center-crop", .mean = "123.675,116.28,103.53", .std = "58.395,57.12,57.375"};

Conventions classifier_conventions(const Outline& outline);

enum class Fit : std::uint8_t { stretch, letterbox, letterbox_top_left, center_crop };

/// Where a picture lies in the network's input.
struct Frame {
  Placement x;
  Placement y;
};

/// All of a model's pre-processing.
struct Recipe {
  PictureFormat format;
  Fit fit = Fit::stretch;
  double crop = 1;  ///< The share of the shorter side that a central crop keeps.

  static Recipe of(const Outline& outline, Conventions conventions, Settings& settings);

  Frame frame(Index picture_width, Index picture_height) const;

  /// Points `picture`, which has a tap for each row and column of `format`, at `image`.
  Frame place(const ImageView& image, Picture& picture) const;
};

// The settings' syntax, which the flags check early.
Fit parse_fit(std::string_view name);
bool parse_is_bgr(std::string_view channels);
std::vector<float> parse_mean(std::string_view numbers);
std::vector<float> parse_deviation(std::string_view numbers);

}  // namespace tercel
