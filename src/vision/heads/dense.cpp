// A class, an opacity or a depth for each pixel. Shapes cannot tell these apart, so the graph's
// last function speaks for them, and the user has the last word.

#include "vision/heads/dense.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/strings.h"
#include "vision/class_filter.h"

namespace tercel {
namespace {

/// The output that is named as the result, else the first. Others are side results of training.
std::optional<DenseMap> main_map(const Outline& outline) {
  for (const char* name : {"out", "logits", "predicted_depth", "depth", "alpha", "pha"}) {
    if (const auto output = outline.output_named(name)) return DenseMap::of(outline, *output);
  }
  return DenseMap::of(outline, 0);
}

/// Whether the model gives nothing but maps like `map`, at any size.
bool has_only_maps_like(const Outline& outline, const DenseMap& map) {
  for (std::size_t i = 0; i < outline.outputs.size(); ++i) {
    const auto other = DenseMap::of(outline, i);
    if (!other || (other->channels != map.channels && is_float(outline.outputs[i].dtype) &&
                   is_float(outline.outputs[map.output].dtype)))
      return false;
    if (map.channels > 1 && other->cells != map.cells) return false;
  }
  return true;
}

bool is_from_ultralytics(const Outline& outline) {
  return outline.says("author") == "Ultralytics" ||
         (outline.picture_name() == "images" && outline.outputs[0].name == "output0");
}

bool is_from_jetson(const Outline& outline) {
  return outline.picture_name() == "input_0" && outline.outputs[0].name == "output_0";
}

/// With the picture's proportions, and sides that are multiples of `step`.
InputSize with_short_side(const Region& region, Index length, Index step) {
  constexpr double most_stretched = 4;
  const auto [x, y] = pixels_of(region);
  const auto scaled = [&](Index side, Index other) {
    const double ratio =
        std::clamp(static_cast<double>(side) / static_cast<double>(other), 1.0, most_stretched);
    return std::llround(ratio * static_cast<double>(length) / static_cast<double>(step)) * step;
  };
  return {scaled(y.length, x.length), scaled(x.length, y.length)};
}

/// Fills in the rows: each class that occurs, by falling share.
void add_shares(const std::vector<Index>& counts, Result& result) {
  for (int i = 0; i < std::ssize(counts); ++i) {
    if (counts[i] > 0) result.classes.push_back(i);
  }
  std::ranges::stable_sort(result.classes, std::greater(), [&](int i) { return counts[i]; });
  for (const int i : result.classes) {
    result.scores.push_back(static_cast<float>(static_cast<double>(counts[i]) /
                                               static_cast<double>(result.map.values.size())));
  }
}

void require_finite(const Planes& planes) {
  // One bad value reaches most of the others, so a sample is enough.
  for (Index i = 0; i < planes.height * planes.width; i += 61) {
    if (!std::isfinite(planes.values[i]))
      fail("its map is not finite; check --mean and --std, or try --precision fp32");
  }
}

// Classes.
bool holds_classes(const OutputOutline& output) {
  return !is_float(output.dtype) || output.last == "ArgMax";
}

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

// Mattes.
Match match_matte(const Outline& outline) {
  const auto map = main_map(outline);
  if (!map || map->channels > 2 || holds_classes(outline.outputs[map->output])) return {};
  const OutputOutline& output = outline.outputs[map->output];
  if (!has_only_maps_like(outline, *map) || 8 * map->cells.height < outline.height)
    return {.fits = true};
  if (map->channels == 2) return {.fits = true, .shapes = outline.channels_last};  // MediaPipe's.
  return {.fits = true,
          .names = output.is_named("alpha matte") || output.name == "pha",
          .graph = output.last == "Sigmoid"};
}

Decoding decode_matte(HeadBuilder& builder) {
  DenseMap map = main_map(builder.outline).value();
  const OutputOutline& output = builder.outline.outputs[map.output];
  const bool is_bounded = output.follows("Sigmoid") || output.follows("Softmax") ||
                          output.follows("HardSigmoid") || output.last == "Clip";
  Value* planes = map.value(builder);
  Value* alpha = builder.slice(planes, 1, map.channels - 1, 1);
  if (!is_bounded)
    alpha = builder.sigmoid(map.channels == 2 ? builder.minus(alpha, builder.slice(planes, 1, 0, 1))
                                              : alpha);
  map.channels = 1;
  builder.drop_outputs();
  const auto read = [map, position = builder.give(builder.unary(alpha, {UnaryKind::clip, 0, 1}))](
                        const PictureResults& results, Result& result) {
    const Planes plane = map.planes(results, position);
    require_finite(plane);
    result.map = resized(plane, map.stretch(results));
    const Index opaque =
        std::ranges::count_if(result.map.values, [](float value) { return value > 0.5F; });
    add_shares({std::ssize(result.map.values) - opaque, opaque}, result);
  };
  return {read, {"background", "foreground"}};
}

Conventions matte_conventions(const Outline& outline) {
  // MODNet is known by its instance norms, and MediaPipe's models are small.
  if (is_from_paddle(outline) || outline.has("InstanceNormalization")) return stretched_signed;
  if (outline.channels_last || std::max(outline.height, outline.width) <= 256) return {};
  const bool is_isnet =
      outline.height == 1024 && outline.outputs[0].last == "Sigmoid" && !outline.has("Softmax");
  return is_isnet ? Conventions{.mean = "127.5"} : stretched_imagenet;
}

// Depth.
Match match_depth(const Outline& outline) {
  const auto map = main_map(outline);
  if (!map || map->channels != 1 || holds_classes(outline.outputs[map->output])) return {};
  const OutputOutline& output = outline.outputs[map->output];
  const bool is_positive =
      is_listed(output.last, "Relu Exp Softplus Reciprocal") ||
      (output.last == "Mul" && output.follows("Relu") && outline.is_transformer());
  return {.fits = true,
          .names = output.is_named("depth disp"),
          .graph = is_positive && has_only_maps_like(outline, *map)};
}

Decoding decode_depth(HeadBuilder& builder) {
  const DenseMap map = main_map(builder.outline).value();
  const bool aligns_corners =
      is_from_ultralytics(builder.outline) && builder.settings.given("fit").empty();
  Value* depth = map.value(builder);
  builder.drop_outputs();
  return {[=, position = builder.give(depth)](const PictureResults& results, Result& result) {
    const Planes plane = map.planes(results, position);
    require_finite(plane);
    result.map = resized(
        plane, aligns_corners ? Stretch::corner_to_corner(map.cells, pixels_of(results.region))
                              : map.stretch(results));
  }};
}

/// Depth Anything is built on DINOv2, whose patches have this side.
constexpr Index dino_patch = 14;

Conventions depth_conventions(const Outline& outline) {
  if (is_from_ultralytics(outline) || is_from_jetson(outline) || outline.channels_last ||
      outline.outputs[0].last == "Sigmoid")
    return {};
  const bool is_dpt = outline.first_stride != dino_patch && outline.has("Softmax");
  Conventions conventions = is_dpt ? stretched_signed : stretched_imagenet;
  if (outline.picture_name() == "pixel_values") conventions.resample = "pil-bicubic";
  return conventions;
}

std::optional<InputSize> depth_size(const Outline& outline, const Region& region) {
  return outline.first_stride == dino_patch
             ? std::optional(with_short_side(region, 518, dino_patch))
             : std::nullopt;
}

}  // namespace

std::optional<DenseMap> DenseMap::of(const Outline& outline, std::size_t output) {
  Shape shape = outline.outputs[output].shape;
  if (shape.size() == 3) shape.insert(shape.begin() + 1, 1);
  if (shape.size() != 4 || shape[0] != 1 || std::ranges::min(shape) < 1) return std::nullopt;
  for (const bool last : {outline.channels_last, !outline.channels_last}) {
    const InputSize cells{shape[last ? 1 : 2], shape[last ? 2 : 3]};
    const Index in_proportion = cells.height * outline.width / outline.height;
    const bool covers = cells.height > 1 && cells.height <= outline.height + 32 &&
                        32 * (cells.height + 1) >= outline.height &&
                        std::abs(cells.width - in_proportion) <= 1 + cells.width / 16;
    if (covers && (!last || outline.outputs[output].rank() == 4))
      return DenseMap{output, shape[last ? 3 : 1], cells, last};
  }
  return std::nullopt;
}

Value* DenseMap::value(HeadBuilder& builder) const {
  Value* map = builder.output(output);
  if (channels_last) return builder.transpose(map, {0, 3, 1, 2});
  return builder.reshape(map, {map->shape()[0], channels, cells.height, cells.width});
}

extern const Head segmenter_head{.name = "class-map",
                                 .task = Task::segment,
                                 .match = match_segmenter,
                                 .decode = decode_segmenter,
                                 .adapt = segmenter_conventions,
                                 .size = {512, 512},
                                 .size_for = segmenter_size};

extern const Head matte_head{.name = "alpha-map",
                             .task = Task::matte,
                             .match = match_matte,
                             .decode = decode_matte,
                             .adapt = matte_conventions,
                             .size = {512, 512}};

extern const Head depth_head{.name = "depth-map",
                             .task = Task::depth,
                             .match = match_depth,
                             .decode = decode_depth,
                             .adapt = depth_conventions,
                             .size = {384, 384},
                             .size_for = depth_size};

}  // namespace tercel
