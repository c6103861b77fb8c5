#include "vision/recipe.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/strings.h"

namespace tercel {
namespace {

/// `names` are in the order of the enumeration.
template <class Choice>
Choice parse_choice(std::string_view name, std::initializer_list<const char*> names) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) fail("'{}' is not one of {}", name, join(names));
  return static_cast<Choice>(found - names.begin());
}

/// Whether the filter is of the libraries that size a crop by `size_before_crop`.
bool cuts_fractions(Resampling resampling) {
  return resampling != Resampling::linear && resampling != Resampling::opencv;
}

/// The size to which torchvision, timm and Transformers scale a picture before they crop it. They
/// cut fractions off: first those of the side that just fits, and then those of the other.
std::array<Index, 2> size_before_crop(const Recipe& recipe, Index width, Index height) {
  const auto uncropped = [&](int side) {
    constexpr double slack = 1e-6;  // The crop is often the quotient of two sizes, rounded.
    return std::max<Index>(1, static_cast<Index>(side / recipe.crop + slack));
  };
  const Index across = uncropped(recipe.format.width);
  const Index down = uncropped(recipe.format.height);
  if (recipe.fit == Fit::stretch_crop) return {across, down};
  if (recipe.fit == Fit::letterbox_crop) {  // timm alone has this one, and rounds to even.
    const double shrinking = std::max(static_cast<double>(width) / static_cast<double>(across),
                                      static_cast<double>(height) / static_cast<double>(down));
    const auto shrunk = [&](Index side) {
      return std::max<Index>(1, std::llrint(static_cast<double>(side) / shrinking));
    };
    return {shrunk(width), shrunk(height)};
  }
  if (across * height >= down * width) return {across, across * height / width};
  return {down * width / height, down};
}

Placement within(Placement stretch, Index size) {
  const Index start = std::clamp<Index>(stretch.start, 0, size - 1);
  return {start, std::clamp(stretch.start + stretch.length, start + 1, size) - start};
}

Warp scaling_from(const Frame& frame, const PixelRegion& region) {
  const auto along = [](Placement from, Placement to) {
    const double scale = static_cast<double>(to.length) / static_cast<double>(from.length);
    const double shift = static_cast<double>(to.start) - static_cast<double>(from.start) * scale;
    return std::array{static_cast<float>(scale), static_cast<float>(shift)};
  };
  const auto [scale_x, shift_x] = along(frame.x, region.x);
  const auto [scale_y, shift_y] = along(frame.y, region.y);
  return {{{scale_x, 0, shift_x}, {0, scale_y, shift_y}, {0, 0, 1}}};
}

/// Whether no spot of a rectangle at the origin is thrown to infinity.
bool is_finite_over(const Warp& warp, int width, int height) {
  for (const auto x : {0.0F, static_cast<float>(width)}) {
    for (const auto y : {0.0F, static_cast<float>(height)}) {
      const float* depth = warp.rows[2];
      const Spot spot = warp(x, y);
      const bool is_in_front = (depth[0] * x + depth[1] * y + depth[2]) / depth[2] > 0;
      if (!is_in_front || !std::isfinite(spot.x) || !std::isfinite(spot.y)) return false;
    }
  }
  return true;
}

}  // namespace

Fit parse_fit(std::string_view name) {
  return parse_choice<Fit>(name, {"stretch", "letterbox", "letterbox-top-left", "center-crop",
                                  "stretch-crop", "letterbox-crop"});
}

Resampling parse_resampling(std::string_view name) {
  return parse_choice<Resampling>(
      name, {"linear", "nearest", "opencv", "pil-bilinear", "pil-bicubic", "pil-lanczos"});
}

double parse_crop(std::string_view share) {
  const auto crop = parse_number<double>(share);
  if (crop < 0.01 || crop > 2) fail("give the share of the picture to keep, such as 0.875");
  return crop;
}

bool parse_is_bgr(std::string_view channels) {
  const std::string order = lowercase(channels);
  if (order != "rgb" && order != "bgr") fail("'{}' is not rgb or bgr", channels);
  return order == "bgr";
}

std::vector<float> parse_mean(std::string_view numbers) {
  std::vector<float> values = parse_numbers<float>(numbers);
  if (values.size() != 1 && values.size() != 3) fail("give one number, or one for each channel");
  values.resize(3, values.front());
  return values;
}

std::vector<float> parse_deviation(std::string_view numbers) {
  std::vector<float> values = parse_mean(numbers);
  if (std::ranges::count(values, 0.0F) > 0) fail("pixels cannot be divided by zero");
  return values;
}

Conventions classifier_conventions(const Outline& outline) {
  if (outline.channels == 1) return {};
  if (outline.says("author") == "Ultralytics") {
    return {.fit = "center-crop", .resample = "pil-bilinear", .crop = "1"};
  }
  return imagenet_conventions;
}

Recipe Recipe::of(const Outline& outline, Conventions conventions, Settings& settings) {
  const bool is_grey = outline.channels == 1;
  const bool takes_bytes = outline.model->inputs[outline.picture_input].dtype == DType::u8;
  if (is_grey || takes_bytes) {
    conventions.mean = "0";
    conventions.std = takes_bytes ? "1" : "255";
  }

  Recipe recipe{{.width = static_cast<int>(outline.width),
                 .height = static_cast<int>(outline.height),
                 .channels = static_cast<int>(outline.channels),
                 .channels_last = outline.channels_last}};
  if (!settings.given("crop").empty()) conventions.fit = "center-crop";
  recipe.fit = settings.get("fit", conventions.fit, parse_fit);
  const bool crops = recipe.fit == Fit::center_crop || recipe.fit == Fit::stretch_crop ||
                     recipe.fit == Fit::letterbox_crop;
  if (crops) recipe.crop = settings.get("crop", conventions.crop, parse_crop);
  // Only OpenCV keeps its pixels in that order, so it will have resized them too.
  if (lowercase(settings.given("channels")) == "bgr") conventions.resample = "linear";
  recipe.resampling = settings.get("resample", conventions.resample, parse_resampling);
  recipe.crops_at_even =
      cuts_fractions(recipe.resampling) && settings.given("crop_start") != "floor";
  std::ranges::copy(settings.get_quietly("pad", conventions.pad, parse_mean), recipe.format.margin);

  const bool is_bgr = !is_grey && settings.get("channels", conventions.channels, parse_is_bgr);
  const std::vector<float> mean = settings.get("mean", conventions.mean, parse_mean);
  const std::vector<float> deviation = settings.get("std", conventions.std, parse_deviation);
  constexpr std::array luma{0.299F, 0.587F, 0.114F};
  for (int c = 0; c < recipe.format.channels; ++c) {
    for (int colour = 0; colour < 3; ++colour) {
      const float share = is_grey ? luma[colour] : colour == (is_bgr ? 2 - c : c) ? 1 : 0;
      recipe.format.weights[c][colour] = share / deviation[c];
    }
    recipe.format.offsets[c] = -mean[c] / deviation[c];
  }
  return recipe;
}

Frame Recipe::frame(Index picture_width, Index picture_height) const {
  std::array<Index, 2> size{format.width, format.height};
  if (fit == Fit::stretch_crop || fit == Fit::letterbox_crop ||
      (fit == Fit::center_crop && cuts_fractions(resampling))) {
    size = size_before_crop(*this, picture_width, picture_height);
  } else if (fit != Fit::stretch) {
    const double across = format.width / static_cast<double>(picture_width);
    const double down = format.height / static_cast<double>(picture_height);
    const double scale =
        fit == Fit::center_crop ? std::max(across, down) / crop : std::min(across, down);
    const auto scaled = [&](Index side) {
      return std::max<Index>(1, std::llround(static_cast<double>(side) * scale));
    };
    size = {scaled(picture_width), scaled(picture_height)};
  }
  const auto place = [&](Index length, Index room) {
    const Index start = fit == Fit::letterbox_top_left ? 0 : (room - length) / 2;
    const bool is_torn = length > room && (length - room) % 2 != 0;
    return Placement{crops_at_even && is_torn && start % 2 != 0 ? start - 1 : start, length};
  };
  Frame frame{place(size[0], format.width), place(size[1], format.height)};
  frame.to_image = scaling_from(frame, {{0, picture_width}, {0, picture_height}});
  return frame;
}

Frame Recipe::place(const ImageView& image, Picture& picture) const {
  return place(image, {{0, image.width}, {0, image.height}}, picture);
}

Frame Recipe::place(const ImageView& image, PixelRegion region, Picture& picture) const {
  check_layout(image);
  region = {within(region.x, image.width), within(region.y, image.height)};
  Frame where = frame(region.x.length, region.y.length);
  where.to_image = scaling_from(where, region);
  picture.image = image;
  picture.sampling = sampling_for(resampling);
  picture.columns.aim(resampling, region.x, where.x, format.width);
  picture.rows.aim(resampling, region.y, where.y, format.height);
  return where;
}

Frame Recipe::place(const ImageView& image, const Warp& to_image, Outside outside, Picture& picture,
                    std::optional<int> columns) const {
  check_layout(image);
  picture.warped_columns = std::clamp(columns.value_or(format.width), 1, format.width);
  const bool is_sound = is_finite_over(to_image, picture.warped_columns, format.height);
  picture.image = is_sound ? image : ImageView{};
  picture.sampling = outside == Outside::margin ? Sampling::warped : Sampling::warped_with_edges;
  picture.warp = to_image;
  return {{0, picture.warped_columns}, {0, format.height}, to_image};
}

}  // namespace tercel
