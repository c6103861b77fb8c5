// Semantic segmentation: scores for each class at each pixel, or the class that the graph has
// chosen.

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/strings.h"
#include "vision/class_filter.h"
#include "vision/heads/dense.h"

namespace tercel {
namespace {

Match match_segmenter(const Outline& outline) {
  const auto map = main_map(outline);
  if (!map) return {};
  const OutputOutline& output = outline.outputs[map->output];
  if (!has_only_maps_like(outline, *map) || (map->channels == 1 && !holds_classes(output)))
    return {.fits = true};
  // A detector's map is coarse and joined from parts, and three channels may well be a picture.
  const bool is_fine = 8 * map->cells.height >= outline.height && output.last != "Concat" &&
                       output.name != "last_hidden_state";
  const bool is_portrait = map->channels == 2 && outline.channels_last;
  const bool is_picture = map->channels == 3 && map->cells.height == outline.height;
  const bool is_features = map->channels >= 64 && map->channels % 32 == 0;
  return {
      .fits = true,
      .names = output.name == "out" || output.name == "logits" ||
               (is_from_jetson(outline) && map->channels > 3 && map->channels < 30),
      .graph = is_fine && !is_portrait &&
               (holds_classes(output) || output.last == "Softmax" || output.last == "LogSoftmax"),
      .shapes = is_fine && !is_portrait && !is_picture && !is_features};
}

Labels segment_labels(Index classes, const Outline& outline, Settings& settings) {
  Labels labels = given_labels(settings);
  // Parsers of faces have as many classes, and square inputs.
  if (labels.empty() && classes == 19 && outline.width > outline.height && !outline.is_width_open) {
    labels = {"road", "sidewalk",      "building",     "wall",       "fence",
              "pole", "traffic light", "traffic sign", "vegetation", "terrain",
              "sky",  "person",        "rider",        "car",        "truck",
              "bus",  "train",         "motorcycle",   "bicycle"};
    settings.assume_labels("Cityscapes");
  }
  if (labels.empty() && classes == 21) {
    labels = built_in_labels(20, settings);
    labels.insert(labels.begin(), "background");
  }
  if (labels.size() == 1 && classes <= 2) labels.insert(labels.begin(), "background");
  return classes > 0 ? fit_labels(std::move(labels), classes, settings) : labels;
}

/// Counts the pixels of each class, and takes the unwanted ones out of the map.
void count_classes(const ClassFilter& wanted, Result& result) {
  std::vector<float>& pixels = result.map.values;
  std::vector<Index> counts;
  for (auto first = pixels.begin(); first != pixels.end();) {
    const float value = *first;
    const auto last =
        std::find_if(first + 1, pixels.end(), [&](float other) { return other != value; });
    constexpr float most_classes = 1 << 16;
    if (!(value < most_classes) || value != std::floor(value))
      fail("it gives {} where a class belongs; name its --task", value);
    const auto class_id = convert<int>(value);
    if (class_id >= 0 && wanted(class_id)) {
      counts.resize(std::max<Index>(std::ssize(counts), class_id + 1));
      counts[class_id] += last - first;
    } else {
      std::fill(first, last, -1);
    }
    first = last;
  }
  add_shares(counts, result);
}

Decoding decode_segmenter(HeadBuilder& builder) {
  DenseMap map = main_map(builder.outline).value();
  const OutputOutline& output = builder.outline.outputs[map.output];
  const bool has_chosen = holds_classes(output) && map.channels == 1;
  std::size_t position = map.output;
  if (!has_chosen) {
    Value* scores = map.value(builder);
    if (map.channels == 1) {  // One class against its absence.
      scores = builder.concat(
          {builder.affine(scores, -1, output.follows("Sigmoid") ? 1 : 0), scores}, 1);
      map.channels = 2;
    }
    builder.drop_outputs();
    position = builder.give(scores);
  }
  const Index classes = has_chosen ? 0 : map.channels;
  Labels labels = segment_labels(classes, builder.outline, builder.settings);
  const ClassFilter wanted(builder.options.classes, labels, classes);
  const bool has_least = !builder.settings.given("pixel_threshold").empty();
  const float least = has_least
                          ? builder.settings.get_quietly("pixel_threshold", "", parse_number<float>)
                          : -std::numeric_limits<float>::infinity();
  const std::string unwanted = builder.settings.given("ignore_class");
  int ignored = -1;
  for (int i = 0; i < std::ssize(labels) && !unwanted.empty(); ++i) {
    if (lowercase(labels[i]) == lowercase(unwanted) || std::to_string(i) == unwanted) ignored = i;
  }
  const auto read = [=](const PictureResults& results, Result& result) {
    const Planes planes = map.planes(results, position);
    require_finite(planes);
    result.map = has_chosen ? nearest_cells(planes, map.stretch(results))
                            : highest_planes(planes, map.stretch(results), least, ignored);
    count_classes(wanted, result);
  };
  return {read, std::move(labels)};
}

Conventions segmenter_conventions(const Outline& outline) {
  if (is_from_ultralytics(outline)) return ultralytics_conventions;
  const bool is_deeplab = outline.height % 32 == 1 && !outline.model->producer.starts_with(
                                                          "pytorch");  // TensorFlow's: 257 or 513.
  if (is_deeplab || is_from_paddle(outline)) return stretched_signed;
  if (outline.channels_last) return {};
  Conventions conventions = stretched_imagenet;
  if (outline.output_named("out") || outline.picture_name() == "pixel_values")
    conventions.resample = "pil-bilinear";
  return conventions;
}

std::optional<InputSize> segmenter_size(const Outline& outline, const Region& region) {
  return outline.output_named("out") ? std::optional(with_short_side(region, 520, 1))
                                     : std::nullopt;  // torchvision's.
}

}  // namespace

extern const Head segmenter_head{.name = "class-map",
                                 .task = Task::segment,
                                 .match = match_segmenter,
                                 .decode = decode_segmenter,
                                 .adapt = segmenter_conventions,
                                 .size = {512, 512},
                                 .size_for = segmenter_size};

}  // namespace tercel
