#include "vision/recipe.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/strings.h"

namespace tercel {

Fit parse_fit(std::string_view name) {
  constexpr std::array names{"stretch", "letterbox", "letterbox-top-left", "center-crop"};
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) fail("'{}' is not one of {}", name, join(names));
  return static_cast<Fit>(found - names.begin());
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
  if (outline.says("author") == "Ultralytics") return {.fit = "center-crop"};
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
  recipe.fit = settings.get("fit", conventions.fit, parse_fit);
  recipe.crop = settings.get_quietly("crop", "0.875", parse_number<double>);
  if (recipe.crop < 0.01 || recipe.crop > 100) fail("a crop of {} makes no sense", recipe.crop);
  recipe.format.margin = settings.get_quietly("pad", conventions.pad, parse_number<float>);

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
  if (fit == Fit::stretch) return {{0, format.width}, {0, format.height}};
  const double across = format.width / static_cast<double>(picture_width);
  const double down = format.height / static_cast<double>(picture_height);
  const double scale =
      fit == Fit::center_crop ? std::max(across, down) / crop : std::min(across, down);
  const auto place = [&](Index size, Index room) {
    const Index length = std::max<Index>(1, std::llround(static_cast<double>(size) * scale));
    return Placement{fit == Fit::letterbox_top_left ? 0 : (room - length) / 2, length};
  };
  return {place(picture_width, format.width), place(picture_height, format.height)};
}

Frame Recipe::place(const ImageView& image, Picture& picture) const {
  check_layout(image);
  const Frame where = frame(image.width, image.height);
  picture.image = image;
  find_taps(image.width, where.x, picture.columns);
  find_taps(image.height, where.y, picture.rows);
  return where;
}

}  // namespace tercel
