#include "vision/draw.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "base/error.h"
#include "vision/overlays.h"
#include "vision/results.h"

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

struct Tag {
  std::string words;
  Rectangle place;
  Color color;
};

std::string words_for(const Result& result, std::size_t row, const DrawOptions& options) {
  const bool has_text = !result.texts.empty() && !result.texts[row].empty();
  if (result.task == Task::ocr) return has_text && options.labels ? result.texts[row] : "";
  std::vector<std::string> parts;
  if (options.labels) parts.push_back(result.labels[row]);
  if (options.labels && !result.ids.empty()) parts.push_back(text("#{}", result.ids[row]));
  if (options.scores) parts.push_back(text("{:.0f}%", result.scores[row] * 100));
  if (options.labels && has_text) parts.push_back(result.texts[row]);
  if (!options.labels || result.found.empty()) return join(parts, " ");
  for (const Result& finding : result.found[row]) {
    for (std::size_t i = 0; finding.task == Task::classify && i < finding.labels.size(); ++i) {
      const bool is_best = i == 0 || (!finding.attributes.empty() &&
                                      finding.attributes[i] != finding.attributes[i - 1]);
      if (is_best) parts.push_back("· " + finding.labels[i].substr(0, finding.labels[i].find(',')));
    }
  }
  return join(parts, " ");
}

Color color_of_row(const Result& result, std::size_t row, const DrawOptions& options) {
  return color_of(
      result.ids.empty() || !options.colors.empty() ? result.classes[row] : result.ids[row],
      options);
}

void draw_shapes(Canvas& canvas, const Result& result, std::size_t row,
                 const DrawOptions& options) {
  const Color color = color_of_row(result, row, options);
  if (result.corners.empty()) {
    const Rectangle box = pixels_of(result.boxes[row], canvas);
    if (options.fill > 0) canvas.fill(box, color, std::min(options.fill, 1.0F));
    if (options.outlines) canvas.outline(box, color);
  } else if (options.outlines) {
    const Quad& corners = result.corners[row];
    for (int i = 0; i < 4; ++i)
      canvas.line(corners[i], corners[(i + 1) % 4], 0.8F * static_cast<float>(canvas.line_width()),
                  color);
  }
  if (!result.keypoints.empty())
    draw_keypoints(canvas, result.keypoints[row], result.boxes[row], color);
}

/// Tags would hide a crowd of turned boxes, so there only the best of each class gets one.
bool is_tagged(const Result& result, std::size_t row) {
  constexpr std::size_t crowd = 15;
  if (result.task != Task::obb || result.boxes.size() < crowd) return true;
  return std::ranges::find(result.classes, result.classes[row]) == result.classes.begin() + row;
}

/// The best objects choose their tags' places first.
void draw_objects(Canvas& canvas, const Result& result, const DrawOptions& options,
                  std::vector<Tag>& tags) {
  if (!result.map.empty()) draw_map(canvas, result, options);
  for (std::size_t row = result.masks.size(); row-- > 0;)
    draw_mask(canvas, result.masks[row], color_of_row(result, row, options));
  std::vector<Rectangle> taken(tags.size());
  std::ranges::transform(tags, taken.begin(), &Tag::place);
  for (std::size_t row = 0; row < result.boxes.size(); ++row) {
    draw_shapes(canvas, result, row, options);
    std::string words = is_tagged(result, row) ? words_for(result, row, options) : "";
    if (words.empty()) continue;
    taken.push_back(place_tag(pixels_of(result.boxes[row], canvas), canvas.tag_width(words),
                              canvas.tag_height(), canvas.width(), taken));
    tags.push_back({std::move(words), taken.back(), color_of_row(result, row, options)});
  }
  if (result.found.empty()) return;
  // A following model counts its classes from 0 too, so it starts further round the colours.
  DrawOptions inner = options;
  inner.colors.resize(100);
  for (int i = 0; i < std::ssize(inner.colors); ++i) inner.colors[i] = color_of(i + 1, options);
  for (const std::vector<Result>& findings : result.found) {
    for (const Result& finding : findings) draw_objects(canvas, finding, inner, tags);
  }
}

void draw_legend(Canvas& canvas, const Result& result, const DrawOptions& options) {
  int top = 0;
  for (std::size_t i = 0; i < result.classes.size() && top < canvas.height() / 2; ++i) {
    if (is_background(result.labels[i]) || result.scores[i] < 0.005F) continue;
    const std::string share = options.scores ? text(" {:.0f}%", result.scores[i] * 100) : "";
    canvas.tag(0, top, result.labels[i] + share, color_of(result.classes[i], options));
    top += canvas.tag_height();
  }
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
  draw(canvas, result_of(detections), options);
}

void draw(Image& image, const Result& result, const DrawOptions& options) {
  Canvas canvas(image);
  draw(canvas, result, options);
}

void draw(Canvas& canvas, const Result& result, const DrawOptions& options) {
  check_columns(result);
  std::vector<Tag> tags;
  draw_objects(canvas, result, options, tags);
  for (const auto& [words, place, color] : tags | std::views::reverse)
    canvas.tag(place.left, place.top, words, color);
  if (result.task == Task::classify) draw(canvas, classifications_of(result));
  if (result.task == Task::segment && options.labels) draw_legend(canvas, result, options);
}

}  // namespace tercel
