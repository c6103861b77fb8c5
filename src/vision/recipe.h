#pragma once

#include <optional>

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
  const char* resample = "linear";
  const char* crop = "0.875";
};

/// torchvision's.
inline constexpr Conventions imagenet_conventions{.fit = "center-crop",
                                                  .mean = "123.675,116.28,103.53",
                                                  .std = "58.395,57.12,57.375",
                                                  .resample = "pil-bilinear"};

Conventions classifier_conventions(const Outline& outline);

enum class Fit : std::uint8_t {
  stretch,
  letterbox,
  letterbox_top_left,
  center_crop,
  stretch_crop,
  letterbox_crop
};

/// A rectangle of whole pixels.
struct PixelRegion {
  Placement x;
  Placement y;
};

/// Where a picture lies in the network's input. It may stick out.
struct Frame {
  Placement x;
  Placement y;
  Warp to_image;  ///< From the network's spots to those of the whole image.
};

/// What a warp shows where it leaves the image.
enum class Outside : std::uint8_t { margin, edge };

/// All of a model's pre-processing.
struct Recipe {
  PictureFormat format;
  Fit fit = Fit::stretch;
  Resampling resampling = Resampling::linear;
  double crop = 1;  ///< The share of the shorter side that a crop keeps.

  /// Where a crop cannot be centred exactly, torchvision starts it at an even pixel, and others at
  /// the earlier one.
  bool crops_at_even = false;

  static Recipe of(const Outline& outline, Conventions conventions, Settings& settings);

  Frame frame(Index picture_width, Index picture_height) const;

  /// Points `picture` at all of `image`. A picture keeps its memory from one placing to the next.
  Frame place(const ImageView& image, Picture& picture) const;

  /// The same for a region, as if it had been cut out first. What lies outside the image is left
  /// out of it, but it keeps at least a pixel.
  Frame place(const ImageView& image, PixelRegion region, Picture& picture) const;

  /// Shows `image` under `to_image`, whatever the fit and the resampling, in the input's first
  /// `columns` or else in all. A warp that is not finite over them shows only margin.
  Frame place(const ImageView& image, const Warp& to_image, Outside outside, Picture& picture,
              std::optional<int> columns = {}) const;
};

// The settings' syntax, which the flags check early.
Fit parse_fit(std::string_view name);
Resampling parse_resampling(std::string_view name);
double parse_crop(std::string_view share);
bool parse_is_bgr(std::string_view channels);
std::vector<float> parse_mean(std::string_view numbers);
std::vector<float> parse_deviation(std::string_view numbers);

}  // namespace tercel
