// The models that see one line of text: one tells its direction, and one reads it.

#include <algorithm>
#include <bit>
#include <utility>

#include "base/strings.h"
#include "vision/heads/classifier.h"
#include "vision/heads/text.h"
#include "vision/straighten.h"

namespace tercel {
namespace {

/// A region's text, lying down.
struct TextLine {
  Quad corners;
  float width, height;

  explicit TextLine(const Region& region) {
    const auto [x1, y1, x2, y2] = region.box;
    corners = region.corners.value_or(Quad{{{x1, y1}, {x2, y1}, {x2, y2}, {x1, y2}}});
    const auto longer = [&](int a, int b, int c, int d) {
      const float length =
          std::max(distance(corners[a], corners[b]), distance(corners[c], corners[d]));
      return length >= 1 ? std::floor(std::min(length, 1e6F)) : 1;
    };
    width = longer(0, 1, 2, 3);
    height = longer(0, 3, 1, 2);
    if (height < 1.5F * width) return;
    std::ranges::rotate(corners, corners.begin() + 1);
    std::swap(width, height);
  }

  int columns_at(Index rows) const {
    return static_cast<int>(std::min(std::ceil(static_cast<double>(rows) * width / height), 1e6));
  }
};

/// Bicubic weights keep small print legible, where one bilinear warp costs the reader letters.
Image cut_text_line(const Region& region) {
  const TextLine line(region);
  const float scale = std::min({1.0F, 256 / line.height, 16384 / line.width});
  const auto scaled = [&](float side) { return std::max(1, static_cast<int>(side * scale)); };
  return straightened(region.image, line.corners, scaled(line.width), scaled(line.height));
}

/// At the input's height, from its left, and squeezed only if it is too long.
Frame place_text_line(const Recipe& recipe, const Region& cut, Picture& picture) {
  const auto width = static_cast<float>(cut.image.width);
  const auto height = static_cast<float>(cut.image.height);
  const auto rows = static_cast<float>(recipe.format.height);
  const float columns = std::min<float>(std::ceil(rows * width / height), recipe.format.width);
  const Warp to_image{{{width / columns, 0, 0}, {0, height / rows, 0}, {0, 0, 1}}};
  return recipe.place(cut.image, to_image, Outside::edge, picture, static_cast<int>(columns));
}

// The classifier of directions.
Match match_text_direction(const Outline& outline) {
  const bool is_wide = outline.is_width_open || outline.width >= 2 * outline.height;
  const bool fits =
      outline.outputs.size() == 1 && outline.outputs[0].shape == Shape{1, 2} && is_wide;
  const bool is_family = is_from_paddle(outline) && outline.outputs[0].last == "Softmax";
  return {.fits = fits && is_family, .names = true, .graph = true, .shapes = true};
}

Decoding decode_text_direction(HeadBuilder& builder) {
  Decoding decoding = decode_classes(builder);
  if (given_labels(builder.settings).empty()) decoding.labels = {"upright", "upside down"};
  return decoding;
}

void turn_upright(Result& lines, std::size_t row, const Result& direction) {
  const bool is_upside_down =
      !direction.classes.empty() && direction.classes[0] == 1 && direction.scores[0] > 0.9F;
  if (is_upside_down && !lines.corners.empty())
    std::ranges::rotate(lines.corners[row], lines.corners[row].begin() + 2);
}

// The reader gives probabilities, [B, T, V], of a blank and of each character at each step.
constexpr Index line_height = 48;

Match match_text_reader(const Outline& outline) {
  const OutputOutline& output = outline.outputs[0];
  if (outline.outputs.size() != 1 || output.rank() != 3 || output.shape[0] != 1 ||
      output.shape[1] < 1 || output.shape[2] < 2 ||
      (outline.height > 64 && !outline.is_height_open)) {
    return {};
  }
  const auto steps_by = [&](Index pixels) {
    return std::abs(output.shape[1] - outline.width / pixels) <= 1;
  };
  const bool is_line = (steps_by(8) || steps_by(4)) && outline.width >= 2 * outline.height;
  return {.fits = true,
          .metadata = !outline.says("character").empty(),
          .graph = output.last == "Softmax",
          .shapes = is_line};
}

/// Each width is compiled, so there are only four to a doubling: 320, 384, 448, 512, 640 and so on.
std::optional<InputSize> text_reader_size(const Outline& outline, const Region& region) {
  const Index height = outline.is_height_open ? line_height : outline.height;
  const Index needed = std::min(TextLine(region).columns_at(height), 3840);
  return InputSize{
      height,
      std::max<Index>(
          320, round_up(needed, std::max<Index>(std::bit_floor<std::size_t>(needed) / 4, 1)))};
}

/// By their numbers, from the blank at 0 to the space that may end them.
std::vector<std::string> characters_of(const Settings& settings, Index count) {
  const std::string given = settings.given("labels");
  const std::string lines = given.empty() ? settings.entry("character") : given;
  if (lines.empty())
    fail("it does not hold its {} characters; give its dictionary with --labels", count - 2);
  std::vector<std::string> characters{""};
  for (std::size_t start = 0, end = 0; start < lines.size(); start = end + 1) {
    end = std::min(lines.find('\n', start), lines.size());
    const std::string_view line = std::string_view(lines).substr(
        start, end - start - (end > start && lines[end - 1] == '\r' ? 1 : 0));
    characters.push_back(line.empty() ? " " : printable(line));
  }
  if (std::ssize(characters) == count - 1) characters.emplace_back(" ");
  if (std::ssize(characters) != count) {
    fail(
        "it reads {} characters and a space, but the dictionary has {}; give its own with --labels",
        count - 2, characters.size() - 1);
  }
  return characters;
}

/// Connectionist temporal classification: the best of each step, less repeats and then blanks.
Decoding decode_text_reader(HeadBuilder& builder) {
  const OutputOutline& output = builder.outline.outputs[0];
  Value* probabilities =
      output.last == "Softmax" ? builder.output(0) : builder.softmax(builder.output(0));
  builder.drop_outputs();
  const auto read = [characters = characters_of(builder.settings, output.shape[2]),
                     position = builder.give(probabilities),
                     threshold = *builder.options.threshold](const PictureResults& results,
                                                             Result& result) {
    const std::span<const float> steps = results.floats(position);
    std::string words;
    float total = 0;
    int count = 0;
    Index before = 0;
    for (std::size_t first = 0; first < steps.size(); first += characters.size()) {
      const std::span<const float> step = steps.subspan(first, characters.size());
      const Index best = std::ranges::max_element(step) - step.begin();
      if (std::exchange(before, best) == best || best == 0) continue;
      words += characters[best];
      total += step[best];
      ++count;
    }
    if (trim(words).empty() || !(total >= threshold * static_cast<float>(count))) return;
    result.boxes = {results.region.box};
    result.scores = {total / static_cast<float>(count)};
    result.classes = {0};
    result.texts = {words};
  };
  return {read, {"text"}};
}

}  // namespace

extern const Head text_direction_head{.name = "text-direction",
                                      .task = Task::classify,
                                      .match = match_text_direction,
                                      .decode = decode_text_direction,
                                      .conventions = text_conventions,
                                      .size = {line_height, 192},
                                      .place = {place_text_line, cut_text_line},
                                      .threshold = 0,
                                      .amend = turn_upright};

extern const Head text_reader_head{.name = "ctc",
                                   .task = Task::ocr,
                                   .noun = "text reader",
                                   .match = match_text_reader,
                                   .decode = decode_text_reader,
                                   .conventions = text_conventions,
                                   .size = {line_height, 320},
                                   .size_for = text_reader_size,
                                   .place = {place_text_line, cut_text_line},
                                   .threshold = 0.5F,
                                   .is_top_down = true};

}  // namespace tercel
