#include "vision/draw.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/text.h"

namespace tercel {
namespace {

Rectangle pixels_of(const Box& box, const Canvas& canvas) {
  const auto within = [](float position, int size) {
    return static_cast<int>(std::clamp<long>(std::lround(position), 0, size));
  };
  return {within(box.x1, canvas.width()), within(box.y1, canvas.height()),
          within(box.x2, canvas.width()), within(box.y2, canvas.height())};
}

/// Above the box, or further down its left edge where that is outside the picture or taken.
Rectangle place_tag(const Rectangle& box, int width, int height, int picture_width,
                    const std::vector<Rectangle>& taken) {
  const int left = std::max(0, std::min(box.left, picture_width - width));
  const auto at = [&](int top) { return Rectangle{left, top, left + width, top + height}; };
  const int first = box.top >= height ? box.top - height : box.top;
  for (int top = first; top <= box.bottom; top += height) {
    const auto is_in_the_way = [&](const Rectangle& other) { return other.overlaps(at(top)); };
    if (std::ranges::none_of(taken, is_in_the_way)) return at(top);
  }
  return at(first);
}

}  // namespace

Color color_of(int class_id, const DrawOptions& options) {
  if (class_id >= 0 && class_id < std::ssize(options.colors)) return options.colors[class_id];
  // Steps of the golden ratio round the colour wheel keep any run of classes apart.
  const double hue = 6 * std::fmod(0.58 + std::abs(class_id * std::numbers::phi), 1);
  const double brightness = class_id % 3 == 1 ? 200 : 255;
  const auto channel = [&](int phase) {
    const double k = std::fmod(phase + hue, 6);
    return static_cast<std::uint8_t>(brightness *
                                     (1 - 0.9 * std::clamp(std::min(k, 4 - k), 0.0, 1.0)));
  };
  return {channel(5), channel(3), channel(1)};
}

void draw(Image& image, std::span<const Detection> detections, const DrawOptions& options) {
  Canvas canvas(image);
  draw(canvas, detections, options);
}

void draw(Canvas& canvas, std::span<const Classification> classes) {
  int row = 0;
  for (const auto& [class_id, score, label] : classes) {
    canvas.tag(0, row++ * canvas.tag_height(), text("{:.1f}% {}", score * 100, label), {});
  }
}

void draw(Canvas& canvas, std::span<const Detection> detections, const DrawOptions& options) {
  for (const Detection& detection : detections) {
    const Rectangle box = pixels_of(detection.box, canvas);
    const Color color = color_of(detection.class_id, options);
    if (options.fill > 0) canvas.fill(box, color, std::min(options.fill, 1.0F));
    if (options.outlines) canvas.outline(box, color);
  }
  if (!options.labels && !options.scores) return;

  // The best detections choose their places first, and are drawn last, over the others.
  std::vector<std::string> words;
  std::vector<Rectangle> places;
  for (const Detection& detection : detections) {
    std::vector<std::string> parts;
    if (options.labels) parts.push_back(detection.label);
    if (options.scores) parts.push_back(text("{:.0f}%", detection.score * 100));
    words.push_back(join(parts, " "));
    places.push_back(place_tag(pixels_of(detection.box, canvas), canvas.tag_width(words.back()),
                               canvas.tag_height(), canvas.width(), places));
  }
  for (std::size_t i = detections.size(); i-- > 0;) {
    canvas.tag(places[i].left, places[i].top, words[i], color_of(detections[i].class_id, options));
  }
}

}  // namespace tercel
