#include "hub/configs.h"

#include "base/strings.h"

namespace tercel::hub {
namespace {

std::string scaled_list(const Json& numbers, double factor) {
  std::vector<float> scaled;
  for (const Json& number : numbers) {
    scaled.push_back(static_cast<float>(as_number(number) * factor));
  }
  return join(scaled, ",");
}

bool is_off(const Json& flag) { return !flag.is_null() && !as_boolean(flag); }

/// Transformers gives a size as a number or in several kinds of object.
Index side_of(const Json& size, const char* side) {
  if (size.is_number()) return as_integer(size);
  for (const char* key : {side, "shortest_edge", "longest_edge"}) {
    if (!member(size, key).is_null()) return as_integer(member(size, key));
  }
  return 0;
}

void add_crop(Metadata& metadata, double fraction) {
  metadata["tercel.fit"] = "center-crop";
  metadata["tercel.crop"] = text("{}", fraction);
}

void add_timm(Metadata& metadata, const Json& recipe) {
  metadata["tercel.channels"] = "rgb";
  if (!member(recipe, "mean").is_null())
    metadata["tercel.mean"] = scaled_list(member(recipe, "mean"), 255);
  if (!member(recipe, "std").is_null())
    metadata["tercel.std"] = scaled_list(member(recipe, "std"), 255);
  if (!member(recipe, "crop_pct").is_null())
    add_crop(metadata, as_number(member(recipe, "crop_pct")));
  if (const Json& size = member(recipe, "input_size"); size.is_array() && size.size() == 3) {
    metadata["tercel.size"] = text("{}x{}", as_integer(size[1]), as_integer(size[2]));
  }
}

void add_transformers(Metadata& metadata, const Json& recipe) {
  double range =
      recipe.contains("rescale_factor") ? 1 / as_number(member(recipe, "rescale_factor")) : 255;
  if (is_off(member(recipe, "do_rescale"))) range = 1;
  const bool normalises =
      !is_off(member(recipe, "do_normalize")) && !member(recipe, "image_mean").is_null();
  metadata["tercel.mean"] = scaled_list(normalises ? member(recipe, "image_mean") : Json(0), range);
  metadata["tercel.std"] = scaled_list(normalises ? member(recipe, "image_std") : Json(1), range);
  const Json& flips = member(recipe, "do_flip_channel_order");
  metadata["tercel.channels"] = !flips.is_null() && as_boolean(flips) ? "bgr" : "rgb";

  const bool crops =
      !member(recipe, "crop_size").is_null() && !is_off(member(recipe, "do_center_crop"));
  const Json& size = member(recipe, crops ? "crop_size" : "size");
  const Index height = side_of(size, "height");
  if (height <= 0) return;
  metadata["tercel.size"] = text("{}x{}", height, side_of(size, "width"));
  if (crops) {
    const Index resized = std::max(side_of(member(recipe, "size"), "height"), height);
    add_crop(metadata, static_cast<double>(height) / static_cast<double>(resized));
  } else if (!member(recipe, "crop_pct").is_null()) {
    add_crop(metadata, as_number(member(recipe, "crop_pct")));
  } else if (size.is_number() || size.contains("height")) {
    metadata["tercel.fit"] = "stretch";
  }
}

}  // namespace

std::vector<std::string> labels_in(const Json& config) {
  constexpr std::size_t max_classes = 1 << 20;
  std::vector<std::string> labels;
  for (const Json& name : member(config, "label_names")) labels.push_back(as_string(name));
  for (const auto& [number, name] : member(config, "id2label").items()) {
    const auto index = parse_number<std::size_t>(number);
    if (index >= max_classes) fail("class {} is past the limit of {}", index, max_classes);
    labels.resize(std::max(labels.size(), index + 1));
    labels[index] = as_string(name);
  }
  for (std::string& label : labels) {
    label = label.substr(0, label.find_first_of(labels.size() >= 1000 ? ",\n" : "\n"));
  }
  return labels;
}

Metadata metadata_from(const Json& config, const Json& preprocessor) {
  Metadata metadata;
  in_context("config.json", [&] {
    if (const auto labels = labels_in(config); !labels.empty()) {
      metadata["tercel.labels"] = join(labels, "\n");
    }
    if (!member(config, "pretrained_cfg").is_null())
      add_timm(metadata, member(config, "pretrained_cfg"));
  });
  if (!preprocessor.is_null()) {
    in_context("preprocessor_config.json", [&] { add_transformers(metadata, preprocessor); });
  }
  return metadata;
}

}  // namespace tercel::hub
