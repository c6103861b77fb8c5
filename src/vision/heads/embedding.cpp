// Embeddings: one vector for a picture, a person or a face, to compare by dot product.

#include <algorithm>
#include <cmath>
#include <complex>

#include "base/strings.h"
#include "vision/heads/head.h"
#include "vision/heads/lists.h"

namespace tercel {
namespace {

/// A projected vector compares with text, so it comes before a pooled one. Of a transformer's
/// tokens, the first stands for the picture.
std::optional<std::size_t> embedding_output(const Outline& outline) {
  const std::vector<OutputOutline>& outputs = outline.outputs;
  for (const char* words : {"embed", "pooler feat"}) {
    const auto found = std::ranges::find_if(
        outputs, [&](const OutputOutline& it) { return it.is_list() && it.is_named(words); });
    if (found != outputs.end()) return found - outputs.begin();
  }
  const auto list = std::ranges::find_if(
      outputs, [](const OutputOutline& it) { return it.is_list() && is_as_long_as_features(it); });
  if (list != outputs.end()) return list - outputs.begin();
  const OutputOutline& first = outputs[0];
  const bool has_tokens = first.rank() == 3 && std::ranges::min(first.shape) > 0 &&
                          (first.name == "last_hidden_state" || first.last == "LayerNormalization");
  return first.is_list() || has_tokens ? std::optional<std::size_t>(0) : std::nullopt;
}

bool takes_faces(const Outline& outline) { return outline.height == 112 && outline.width == 112; }
bool takes_people(const Outline& outline) { return outline.height >= 2 * outline.width; }

/// A classifier ends in a plain product. Features end in a norm, an activation or a pool.
bool ends_like_features(const OutputOutline& output) {
  return is_listed(
      output.last,
      "BatchNormalization LayerNormalization LpNormalization Div Relu PRelu Tanh Gather Slice "
      "GlobalAveragePool AveragePool ReduceMean");
}

Match match_vector(const Outline& outline, bool is_likely_subject) {
  const auto position = embedding_output(outline);
  if (!position) return {};
  const OutputOutline& output = outline.outputs[*position];
  const bool is_named = output.is_named("embed pooler feat hidden_state");
  const auto is_features = [](const OutputOutline& it) {
    if (it.is_named("embed pooler feat hidden_state")) return true;
    return it.is_list() ? is_as_long_as_features(it) && !is_probabilities(it)
                        : it.last == "LayerNormalization";
  };
  if (!std::ranges::all_of(outline.outputs, is_features)) return {.fits = true};
  return {.fits = true,
          .names = is_named,
          .graph = is_likely_subject || ends_like_features(output) || !output.is_list(),
          .shapes = true};
}

Match match_embedding(const Outline& outline) {
  return takes_faces(outline) ? Match{} : match_vector(outline, takes_people(outline));
}

Match match_face_embedding(const Outline& outline) {
  return takes_faces(outline) ? match_vector(outline, true) : Match{};
}

Decoding decode_embedding(HeadBuilder& builder) {
  const std::size_t position = embedding_output(builder.outline).value();
  const OutputOutline& output = builder.outline.outputs[position];
  const Index length = output.is_list() ? element_count(output.shape) : output.shape[2];
  return {[=](const PictureResults& results, Result& result) {
    const std::span<const float> values = results.floats(position).first(length);
    double squares = 0;
    for (const double value : values) squares += value * value;
    if (!std::isfinite(squares))
      fail("the model's vector is not finite; check --mean and --std, or try --precision fp32");
    const auto scale = static_cast<float>(squares > 0 ? 1 / std::sqrt(squares) : 0);
    for (float& value : result.vectors.emplace_back(values.begin(), values.end())) value *= scale;
  }};
}

Conventions embedding_conventions(const Outline& outline) {
  if (takes_people(outline)) return stretched_imagenet;
  if (outline.output_named("image_embeds")) {  // CLIP's.
    return {.fit = "center-crop",
            .mean = "122.771,116.746,104.094",
            .std = "68.5005,66.6322,70.3232",
            .resample = "pil-bicubic",
            .crop = "1"};
  }
  Conventions conventions = classifier_conventions(outline);
  if (outline.has("LayerNormalization") || outline.output_named("last_hidden_state"))
    conventions.resample = "pil-bicubic";
  return conventions;
}

/// By the turn, scale and shift that take the five landmarks nearest to where ArcFace has them.
Frame place_face(const Recipe& recipe, const Region& region, Picture& picture) {
  using Complex = std::complex<float>;
  constexpr std::array<Complex, 5> wanted{{{38.2946F, 51.6963F},
                                           {73.5318F, 51.5014F},
                                           {56.0252F, 71.7366F},
                                           {41.5493F, 92.3655F},
                                           {70.7299F, 92.2041F}}};
  if (region.landmarks.size() != wanted.size()) return place_box(recipe, region, picture);
  const auto found = [&](std::size_t i) {
    return Complex(region.landmarks[i].x, region.landmarks[i].y);
  };
  Complex found_centre;
  Complex wanted_centre;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    found_centre += found(i) / 5.0F;
    wanted_centre += wanted[i] / 5.0F;
  }
  Complex covariance;
  float variance = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    covariance += (wanted[i] - wanted_centre) * std::conj(found(i) - found_centre);
    variance += std::norm(found(i) - found_centre);
  }
  // The points are pixels' indices, which are half a pixel short of their spots.
  const Complex half(0.5F, 0.5F);
  const Complex back = variance / covariance;
  const Complex shift = found_centre + half - back * (wanted_centre + half);
  const Warp to_image{{{back.real(), -back.imag(), shift.real()},
                       {back.imag(), back.real(), shift.imag()},
                       {0, 0, 1}}};
  return recipe.place(region.image, to_image, Outside::margin, picture);
}

}  // namespace

extern const Head embedding_head{.name = "embedding",
                                 .task = Task::embed,
                                 .match = match_embedding,
                                 .decode = decode_embedding,
                                 .adapt = embedding_conventions,
                                 .size = {224, 224}};

extern const Head face_embedding_head{.name = "arcface",
                                      .task = Task::embed,
                                      .match = match_face_embedding,
                                      .decode = decode_embedding,
                                      .conventions = {.mean = "127.5", .std = "127.5", .pad = "0"},
                                      .place = {place_face}};

}  // namespace tercel
