// The pose of one person, who fills the input: HRNet, SimplePose, ViTPose, RTMPose and MoveNet.

#include <algorithm>
#include <cmath>

#include "vision/heads/boxes.h"
#include "vision/heads/dense.h"
#include "vision/planes.h"

namespace tercel {
namespace {

constexpr Conventions top_down_conventions{
    .mean = imagenet_conventions.mean, .std = imagenet_conventions.std, .pad = "0"};
constexpr const char* one_pose = "pose estimator for one person";
constexpr InputSize person_size{256, 192};

/// The box, grown by a quarter and to the input's proportions. With `Unbiased`, as in ViTPose, its
/// edges fall on the centres of the first and the last pixel, and otherwise of the first and one
/// past the last.
template <bool Unbiased>
Frame place_person(const Recipe& recipe, const Region& region, Picture& picture) {
  const auto [x1, y1, x2, y2] = region.box;
  const auto width = static_cast<float>(recipe.format.width);
  const auto height = static_cast<float>(recipe.format.height);
  const float scale = 1.25F * std::max((x2 - x1) / width, (y2 - y1) / height);
  const float across = Unbiased ? scale * width / (width - 1) : scale;
  const float down = Unbiased ? scale * height / (height - 1) : scale;
  const Warp to_image{{{across, 0, (x1 + x2 - scale * width + 1 - across) / 2},
                       {0, down, (y1 + y2 - scale * height + 1 - down) / 2},
                       {0, 0, 1}}};
  return recipe.place(region.image, to_image, Outside::margin, picture);
}

/// These models count pixels by their indices, which are half a pixel short of their spots.
Keypoint from_index(const PictureResults& results, float x, float y, float score) {
  const Point spot = results.onto_picture(x + 0.5F, y + 0.5F);
  return {spot.x - 0.5F, spot.y - 0.5F, score};
}

/// One object, with the mean of the keypoints' scores. What a finder found is a person whatever
/// that is.
Decoding report_person(HeadBuilder& builder, Index count,
                       std::function<Keypoint(const PictureResults&, Index)> find) {
  const auto read = [count, keypoint = std::move(find), threshold = *builder.options.threshold](
                        const PictureResults& results, Result& result) {
    std::vector<Keypoint> keypoints(count);
    float score = 0;
    for (Index i = 0; i < count; ++i) {
      keypoints[i] = keypoint(results, i);
      if (std::isnan(keypoints[i].score))
        fail("its scores are not finite; check --mean and --std, or try --precision fp32");
      score += std::clamp(keypoints[i].score, 0.0F, 1.0F) / static_cast<float>(count);
    }
    if (score < threshold && !results.region.is_object) return;
    result.boxes = {results.region.box};
    result.scores = {std::min(score, 1.0F)};
    result.classes = {0};
    result.keypoints.push_back(std::move(keypoints));
  };
  return {read, labels_for_keypoints(count).names};
}

// Heat maps: [B, K, H/4, W/4].
Match match_heat_maps(const Outline& outline) {
  const auto map = DenseMap::of(outline, 0);
  if (!map || outline.outputs.size() != 1 || !is_float(outline.outputs[0].dtype) ||
      map->cells.height < 2 || map->cells.width < 2)
    return {};
  const bool has_usual_count = map->channels == 16 || map->channels == 17 || map->channels == 21 ||
                               map->channels == 26 || map->channels == 133;
  const bool is_usual = has_usual_count && 4 * map->cells.height == outline.height &&
                        !outline.outputs[0].follows("Softmax");
  // A segmenter can look the same, but is not made for upright people.
  const bool is_upright = outline.is_height_open ? map->channels == 17 || map->channels == 133
                                                 : outline.height > outline.width;
  return {.fits = true,
          .names = outline.outputs[0].is_named("heatmap"),
          .graph = is_usual && is_upright,
          .shapes = is_usual};
}

Match match_hrnet(const Outline& outline) {
  return outline.is_transformer() ? Match{} : match_heat_maps(outline);
}
Match match_vitpose(const Outline& outline) {
  return outline.is_transformer() ? match_heat_maps(outline) : Match{};
}

/// `refine` moves a map's highest cell to where the peak really is, in the network's pixels.
Decoding decode_heat_maps(HeadBuilder& builder,
                          const std::function<Point(const Planes&, Index x, Index y)>& refine) {
  const DenseMap map = DenseMap::of(builder.outline, 0).value();
  const std::size_t output = map.give(builder);
  return report_person(builder, map.channels, [=](const PictureResults& results, Index k) {
    const Index area = map.cells.height * map.cells.width;
    const std::span<const float> heat = results.floats(output).subspan(k * area, area);
    const Index peak = std::ranges::max_element(heat) - heat.begin();
    const Point point = refine({heat.data(), map.cells.height, map.cells.width},
                               peak % map.cells.width, peak / map.cells.width);
    return from_index(results, point.x, point.y, heat[peak]);
  });
}

/// A quarter of a cell towards the higher neighbour.
Decoding decode_hrnet(HeadBuilder& builder) {
  return decode_heat_maps(builder, [height = builder.outline.height, width = builder.outline.width](
                                       const Planes& heat, Index x, Index y) {
    const auto towards = [](float before, float after) {
      return after > before ? 0.25F : after < before ? -0.25F : 0;
    };
    const bool is_inside = x > 0 && x + 1 < heat.width && y > 0 && y + 1 < heat.height;
    const float across = is_inside ? towards(heat.row(y)[x - 1], heat.row(y)[x + 1]) : 0;
    const float down = is_inside ? towards(heat.row(y - 1)[x], heat.row(y + 1)[x]) : 0;
    return Point{(x + across) * width / heat.width, (y + down) * height / heat.height};
  });
}

/// The log of the map at a cell, once it is blurred over 11 by 11 with its edges mirrored.
float blurred_log(const Planes& heat, Index x, Index y, float sigma) {
  constexpr int reach = 5;
  const auto mirrored = [](Index i, Index size) {
    return std::clamp<Index>(i < 0 ? -1 - i : i >= size ? 2 * size - 1 - i : i, 0, size - 1);
  };
  std::array<float, 2 * reach + 1> weights{};
  float total = 0;
  for (int i = -reach; i <= reach; ++i)
    total += weights[i + reach] = std::exp(-0.5F * i * i / (sigma * sigma));
  x = std::clamp<Index>(x, 0, heat.width - 1);
  y = std::clamp<Index>(y, 0, heat.height - 1);
  float sum = 0;
  for (int i = -reach; i <= reach; ++i) {
    const float* row = heat.row(mirrored(y + i, heat.height));
    for (int j = -reach; j <= reach; ++j)
      sum += weights[i + reach] * weights[j + reach] * row[mirrored(x + j, heat.width)];
  }
  return std::log(std::clamp(sum / (total * total), 0.001F, 50.0F));
}

/// DARK: a Gaussian's log is a parabola, whose top one step of Newton's method finds.
Decoding decode_vitpose(HeadBuilder& builder) {
  const float sigma =
      builder.outline.picture_name() == "pixel_values" ? 0.8F : 2;  // Transformers', or MMPose's.
  return decode_heat_maps(
      builder, [sigma, height = builder.outline.height, width = builder.outline.width](
                   const Planes& heat, Index x, Index y) {
        const auto at = [&](int right, int down) {
          return blurred_log(heat, x + right, y + down, sigma);
        };
        constexpr float tiny = 1.2e-7F;
        const float centre = at(0, 0), east = at(1, 0), west = at(-1, 0), south = at(0, 1),
                    north = at(0, -1);
        const float dx = (east - west) / 2, dy = (south - north) / 2;
        const float dxx = east - 2 * centre + west + tiny, dyy = south - 2 * centre + north + tiny;
        const float dxy = (at(1, 1) - east - south + 2 * centre - west - north + at(-1, -1)) / 2;
        const float determinant = dxx * dyy - dxy * dxy;
        const float inverse = determinant != 0 ? 1 / determinant : 0;
        return Point{(x - (dyy * dx - dxy * dy) * inverse) * (width - 1) / (heat.width - 1),
                     (y - (dxx * dy - dxy * dx) * inverse) * (height - 1) / (heat.height - 1)};
      });
}

/// ViTPose+ has an expert for each data set, of which COCO's is the first.
constexpr std::array vitpose_inputs{
    OtherInput{"dataset_index", [](const Declaration& /*input*/, InputSize /*size*/) {
                 return Tensor::from<Index>({1}, {0});
               }}};

// SimCC: scores for each half pixel across, [B, K, 2W], and down, [B, K, 2H].
Match match_simcc(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  if (outputs.size() != 2 || outputs[0].rank() != 3 || outputs[1].rank() != 3 ||
      outputs[0].shape[1] != outputs[1].shape[1] || outputs[0].shape[1] < 1)
    return {};
  const Shape lengths{outputs[0].shape[2], outputs[1].shape[2]};
  return {
      .fits = std::ranges::is_permutation(lengths, Shape{2 * outline.width, 2 * outline.height}),
      .graph = true,
      .shapes = true};
}

Decoding decode_simcc(HeadBuilder& builder) {
  const OutputOutline& first = builder.outline.outputs[0];
  const std::size_t across =
      first.shape[2] == 2 * builder.outline.width && !first.is_named("_y") ? 0 : 1;
  return report_person(builder, first.shape[1], [=](const PictureResults& results, Index k) {
    const std::span<const float> xs =
        results.floats(across).subspan(k * 2 * results.size.width, 2 * results.size.width);
    const std::span<const float> ys =
        results.floats(1 - across).subspan(k * 2 * results.size.height, 2 * results.size.height);
    const auto x = std::ranges::max_element(xs);
    const auto y = std::ranges::max_element(ys);
    return from_index(results, static_cast<float>(x - xs.begin()) / 2,
                      static_cast<float>(y - ys.begin()) / 2, std::max((*x + *y) / 2, 0.0F));
  });
}

// MoveNet: y, x and a score, in 0..1 of the input, [B, 1, 17, 3].
Match match_movenet(const Outline& outline) {
  return {.fits = outline.outputs.size() == 1 && outline.outputs[0].shape == Shape{1, 1, 17, 3},
          .shapes = true};
}

Decoding decode_movenet(HeadBuilder& builder) {
  return report_person(builder, 17, [](const PictureResults& results, Index k) {
    const float* yx = &results.floats(0)[3 * k];
    const Point point =
        results.within_region(yx[1] * results.size.width, yx[0] * results.size.height);
    return Keypoint{point.x, point.y, yx[2]};
  });
}

}  // namespace

extern const Head hrnet_head{.name = "heatmaps",
                             .task = Task::pose,
                             .noun = one_pose,
                             .match = match_hrnet,
                             .decode = decode_hrnet,
                             .conventions = top_down_conventions,
                             .size = person_size,
                             .place = {place_person<false>},
                             .is_top_down = true};

extern const Head vitpose_head{.name = "vitpose",
                               .task = Task::pose,
                               .noun = one_pose,
                               .match = match_vitpose,
                               .decode = decode_vitpose,
                               .conventions = top_down_conventions,
                               .size = person_size,
                               .place = {place_person<true>},
                               .other_inputs = vitpose_inputs,
                               .is_top_down = true};

extern const Head simcc_head{.name = "simcc",
                             .task = Task::pose,
                             .noun = one_pose,
                             .match = match_simcc,
                             .decode = decode_simcc,
                             .conventions = top_down_conventions,
                             .size = person_size,
                             .place = {place_person<false>},
                             .is_top_down = true};

extern const Head movenet_head{.name = "movenet",
                               .task = Task::pose,
                               .noun = one_pose,
                               .match = match_movenet,
                               .decode = decode_movenet,
                               .conventions = {.fit = "letterbox", .std = "1", .pad = "0"},
                               .size = {256, 256},
                               .is_top_down = true};

}  // namespace tercel
