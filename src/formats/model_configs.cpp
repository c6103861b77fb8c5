#include "formats/model_configs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/mapped_file.h"
#include "base/strings.h"

namespace tercel {
namespace {

/// By the names of the flags.
using ConfigSettings = std::map<std::string, std::string>;

/// Runs `read`, which gives the setting `key`. If it fails, the setting is refused.
void read_or_refuse(ConfigSettings& settings, const char* file, const std::string& key,
                    const auto& read) {
  try {
    in_context(file, read);
  } catch (const Error& error) {
    settings.erase(key);
    settings["refused." + key] = error.what();
  }
}

bool has_key(const Json& object, std::string_view key) { return !member(object, key).is_null(); }

bool flag_in(const Json& object, const std::string& key, bool usual) {
  return has_key(object, key) ? in_context(key, [&] { return as_boolean(object[key]); }) : usual;
}

double number_in(const Json& object, const std::string& key, double usual) {
  return has_key(object, key) ? in_context(key, [&] { return as_number(object[key]); }) : usual;
}

std::string word_in(const Json& object, std::string_view key, const std::string& usual = "") {
  const Json& word = member(object, key);
  if (word.is_number()) return text("{}", as_number(word));
  return word.is_null() ? usual : word.is_string() ? as_string(word) : to_line(word);
}

using ChannelFigures = std::array<double, 3>;

ChannelFigures figures_in(const Json& object, const std::string& key, ChannelFigures usual) {
  const Json& given = member(object, key);
  if (given.is_null()) return usual;
  return in_context(key, [&] {
    if (given.size() != 1 && given.size() != 3) fail("expected one number, or three");
    for (std::size_t c = 0; c < 3; ++c) {
      usual[c] = as_number(given.is_array() ? given[c % given.size()] : given);
    }
    return usual;
  });
}

struct Statistics {
  ChannelFigures mean{0, 0, 0};
  ChannelFigures deviation{1, 1, 1};
};

constexpr Statistics halves{{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}};
constexpr Statistics imagenets{{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
constexpr Statistics clips{{0.48145466, 0.4578275, 0.40821073},
                           {0.26862954, 0.26130258, 0.27577711}};

/// For a network that is given (pixel / range - mean) / deviation.
void set_statistics(ConfigSettings& settings, const Statistics& statistics, double range) {
  const auto scaled = [&](const ChannelFigures& figures) {
    std::vector<float> in_pixels;
    for (const double figure : figures) in_pixels.push_back(static_cast<float>(figure * range));
    return join(in_pixels, ",");
  };
  settings["mean"] = scaled(statistics.mean);
  settings["std"] = scaled(statistics.deviation);
}

/// By Pillow's name for a filter, or its number.
std::string resampling_named(const std::string& filter) {
  if (is_listed(filter, "0 nearest")) return "nearest";
  if (is_listed(filter, "1 lanczos")) return "pil-lanczos";
  if (is_listed(filter, "2 bilinear")) return "pil-bilinear";
  if (is_listed(filter, "3 bicubic")) return "pil-bicubic";
  fail("it resizes with the filter {:.20}, which tercel lacks", filter);
}

void set_crop(ConfigSettings& settings, const char* fit, double share) {
  settings["fit"] = fit;
  settings["crop"] = text("{}", share);
  if (share > 1) settings["pad"] = "0";
}

void read_timm(ConfigSettings& settings, const char* file, const Json& recipe) {
  settings["channels"] = "rgb";
  read_or_refuse(settings, file, "mean", [&] {
    set_statistics(settings,
                   {figures_in(recipe, "mean", imagenets.mean),
                    figures_in(recipe, "std", imagenets.deviation)},
                   255);
  });
  read_or_refuse(settings, file, "resample", [&] {
    settings["resample"] = resampling_named(word_in(recipe, "interpolation", "bicubic"));
  });
  read_or_refuse(settings, file, "fit", [&] {
    if (const Json& size = member(recipe, "input_size"); size.is_array() && size.size() == 3) {
      settings["size"] = text("{}x{}", as_integer(size[1]), as_integer(size[2]));
    }
    const std::string mode = word_in(recipe, "crop_mode", "center");
    if (!is_listed(mode, "center squash border")) fail("crop_mode={:.20} is not supported", mode);
    if (number_in(recipe, "crop_border_pixels", 0) != 0)
      fail("crop_border_pixels is not supported");
    const double share = number_in(recipe, "crop_pct", 0.875);
    if (mode != "border")
      return set_crop(settings, mode == "squash" ? "stretch-crop" : "center-crop", share);
    set_crop(settings, "letterbox-crop", share);
    ChannelFigures border = figures_in(recipe, "mean", imagenets.mean);
    for (double& level : border) level = std::nearbyint(255 * level);
    settings["pad"] = join(border, ",");
  });
}

/// What one of Transformers' image processors does where its file is silent, as old ones often are.
struct Processor {
  std::string_view names;
  const char* filter = "bilinear";
  Statistics statistics = {};
  bool keeps_aspect = false;  ///< A size that is one number is that of the shorter side.
  bool crops = false;
  double crop_share = 0;  ///< "crop_pct".

  bool is(std::string_view name) const { return is_listed(name, names); }
};

constexpr std::array processors{
    Processor{"beit dpt siglip efficientnet", "bicubic", halves},
    Processor{"bit clip chineseclip", "bicubic", clips, true, true},
    Processor{"convnext", "bicubic", halves, true, false, 0.875},
    Processor{"deit", "bicubic", halves, false, true},
    Processor{"detr conditionaldetr deformabledetr rfdetr yolos", "bilinear", imagenets, true},
    Processor{"levit", "bicubic", imagenets, true, true, 0.875},
    Processor{"mobilenetv1 mobilenetv2", "bilinear", halves, true, true},
    Processor{"mobilevit", "bicubic", {}, true, true},
    Processor{"poolformer", "bicubic", imagenets, true, true, 0.9},
    Processor{"segformer dinov3vit vitpose rtdetr", "bilinear", imagenets},
    Processor{"vit depthpro", "bilinear", halves},
};

/// "vit" for ViTImageProcessorFast, ViTFeatureExtractor or the type of model "vit".
std::string processor_name(const Json& config, const Json& recipe) {
  const std::string name =
      lowercase(word_in(recipe, "image_processor_type",
                        word_in(recipe, "feature_extractor_type", word_in(config, "model_type"))));
  return join(split(name.substr(0, std::min(name.find("imageproc"), name.find("featureex"))), "_"),
              "");
}

Processor processor_for(const std::string& name, const Json& recipe) {
  const auto* known = std::ranges::find_if(processors, [&](auto& it) { return it.is(name); });
  if (known != processors.end()) return *known;
  return {.keeps_aspect = has_key(recipe, "crop_size") || has_key(recipe, "crop_pct"),
          .crops = has_key(recipe, "crop_size")};
}

void read_normalising(ConfigSettings& settings, const std::string& name, const Json& recipe) {
  const Processor processor = processor_for(name, recipe);
  const Statistics given{figures_in(recipe, "image_mean", processor.statistics.mean),
                         figures_in(recipe, "image_std", processor.statistics.deviation)};
  const bool normalises = name != "mobilevit" && flag_in(recipe, "do_normalize", name != "rtdetr");
  const bool rescales = flag_in(recipe, "do_rescale", true);
  const bool is_offset = rescales && flag_in(recipe, "rescale_offset", false);
  const bool divides_twice = flag_in(recipe, "include_top", name == "efficientnet");
  Statistics used = normalises ? given : Statistics{};
  for (int c = 0; c < 3; ++c) {
    if (is_offset) used.mean[c] += 1;
    if (divides_twice) used.deviation[c] *= given.deviation[c];
  }
  set_statistics(settings, used, rescales ? 1 / number_in(recipe, "rescale_factor", 1.0 / 255) : 1);
  const bool flips = flag_in(recipe, "do_flip_channel_order", name == "mobilevit");
  settings["channels"] = flips ? "bgr" : "rgb";
}

/// Transformers gives a size as a number, a list, or one of several kinds of object.
struct StatedSize {
  double height = 0;
  double width = 0;
  bool is_exact = false;  ///< Else it bounds a picture that keeps its aspect.

  StatedSize(const Json& size, bool number_is_exact) {
    if (size.is_number() || (size.is_array() && size.size() == 2)) {
      height = as_number(size.front());
      width = as_number(size.back());
      is_exact = size.is_array() || number_is_exact;
    } else {
      const double edge = number_in(size, "shortest_edge", number_in(size, "longest_edge", 0));
      height = number_in(size, "height", number_in(size, "max_height", edge));
      width = number_in(size, "width", number_in(size, "max_width", edge));
      is_exact = has_key(size, "height");
    }
  }

  std::string words() const { return text("{}x{}", height, width); }
};

void refuse_other_steps(const Json& recipe) {
  // These are honoured, or concern annotations, or are what cascades do for a pose.
  constexpr const char* understood =
      "do_resize do_center_crop do_rescale do_normalize do_pad do_flip_channel_order "
      "do_flip_channels do_convert_rgb do_convert_annotations do_reduce_labels do_affine_transform";
  for (const auto& [key, value] : recipe.items()) {
    if (key.starts_with("do_") && value == true && !is_listed(key, understood)) {
      fail("{:.40} is not supported", key);
    }
  }
}

void read_geometry(ConfigSettings& settings, const std::string& name, const Json& recipe) {
  const Processor processor = processor_for(name, recipe);
  const StatedSize size(member(recipe, "size"), !processor.keeps_aspect);
  const StatedSize crop(member(recipe, "crop_size"), true);
  const bool crops = crop.height > 0 && flag_in(recipe, "do_center_crop", processor.crops);
  if (crops || size.height > 0) settings["size"] = (crops ? crop : size).words();
  settings["crop_start"] = "floor";

  refuse_other_steps(recipe);
  // DETR's pads a batch to its largest picture, and so leaves a single one as it is.
  if (flag_in(recipe, "do_pad", false) && (has_key(recipe, "pad_size") || !processor.is("detr"))) {
    if (!has_key(member(recipe, "size"), "max_height") || settings["mean"] != "0,0,0") {
      fail("do_pad is not supported");
    }
    settings["fit"] = "letterbox-top-left";
    settings["pad"] = "0";
    return;
  }
  if (size.height <= 0 || !flag_in(recipe, "do_resize", true)) {
    if (crops) fail("cropping a picture that is not resized is not supported");
    return;
  }

  const double share = number_in(recipe, "crop_pct", processor.crop_share);
  constexpr double convnext_stretches_from = 384;
  if (share > 0 && !crops) {
    if (size.height >= convnext_stretches_from) {
      settings["fit"] = "stretch";
    } else {
      set_crop(settings, "center-crop", share);
    }
  } else if (crops) {
    const bool is_enlarged = share > 0 && !(name == "levit" && size.is_exact);
    const double resized = is_enlarged ? std::floor(size.height / share) : size.height;
    if (crop.height * size.width != crop.width * size.height) {
      fail("a crop of {} from a size of {} is not supported", crop.words(), size.words());
    }
    set_crop(settings, size.is_exact && !is_enlarged ? "stretch-crop" : "center-crop",
             crop.height / resized);
  } else if (size.is_exact && !flag_in(recipe, "keep_aspect_ratio", false)) {
    settings["fit"] = "stretch";
  }
}

void read_preprocessor(ConfigSettings& settings, const Json& config, const Json& recipe) {
  constexpr const char* file = "preprocessor_config.json";
  if (has_key(recipe, "data_config")) return read_timm(settings, file, recipe["data_config"]);
  const std::string name = processor_name(config, recipe);
  if (member(recipe, "do_reduce_labels") == true || member(recipe, "reduce_labels") == true) {
    settings["reduce_labels"] = "1";
  }
  read_or_refuse(settings, file, "mean", [&] { read_normalising(settings, name, recipe); });
  read_or_refuse(settings, file, "fit", [&] { read_geometry(settings, name, recipe); });
  read_or_refuse(settings, file, "resample", [&] {
    settings["resample"] =
        resampling_named(word_in(recipe, "resample", processor_for(name, recipe).filter));
    // RF-DETR's processor turns antialiasing off.
    if (name == "rfdetr" && settings["resample"] == "pil-bilinear") settings["resample"] = "linear";
  });
}

void read_config(ConfigSettings& settings, const Json& config) {
  constexpr const char* file = "config.json";
  read_or_refuse(settings, file, "labels",
                 [&] { settings["labels"] = join(labels_in(config), "\n"); });
  const std::string problem = word_in(config, "problem_type");
  if (problem == "multi_label_classification") settings["scores"] = "sigmoid";
  if (problem == "regression") settings["scores"] = "raw";
  settings["model_type"] = word_in(config, "model_type");
  if (const Json& names = member(config, "architectures");
      !names.empty() && names.front().is_string()) {
    settings["architecture"] = as_string(names.front());
  }
  if (has_key(config, "pretrained_cfg")) {
    read_timm(settings, file, config["pretrained_cfg"]);
  } else if (has_key(config, "architecture") && has_key(config, "input_size")) {
    read_timm(settings, file, config);  // As timm wrote it before 0.9.
  }
}

ConfigSettings settings_from(const Json& config, const Json& preprocessor) {
  ConfigSettings settings;
  std::vector<std::string> files;
  if (config.is_object()) {
    read_config(settings, config);
    files.emplace_back("config.json");
  }
  if (preprocessor.is_object()) {
    read_preprocessor(settings, config, preprocessor);
    files.emplace_back("preprocessor_config.json");
  }
  settings["configs"] = join(files, " and ");
  return settings;
}

void add_settings(Model& model, const ConfigSettings& settings) {
  for (const auto& [key, value] : settings) {
    if (!value.empty()) model.metadata.try_emplace("tercel." + key, value);
  }
}

/// Null unless the file is there and has one of `keys`: any program may have a `config.json`.
Json config_with(const std::filesystem::path& path, std::string_view keys) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return {};
  const auto file = MappedFile::open(path);
  const auto is_there = [&](std::string_view key) {
    return file->chars().find(text("\"{}\"", key)) != std::string_view::npos;
  };
  if (!keys.empty() && std::ranges::none_of(split(keys, " "), is_there)) return {};
  return parse_json(file->chars());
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
    labels[index] = name.is_number() ? to_line(name) : as_string(name);
  }
  for (std::string& label : labels) {
    label = label.substr(0, label.find_first_of(labels.size() >= 1000 ? ",\n" : "\n"));
  }
  return labels;
}

void add_configs(Model& model, const Json& config, const Json& preprocessor) {
  add_settings(model, settings_from(config, preprocessor));
}

void add_configs_beside(Model& model, const std::filesystem::path& file) {
  // A model that has taken its configs along, or has Ultralytics' own, is a guest in this folder.
  if (model.metadata.contains("tercel.configs") || model.metadata.contains("imgsz")) return;
  std::error_code ignored;
  const auto folder = std::filesystem::absolute(file, ignored).lexically_normal().parent_path();
  ConfigSettings unreadable;
  const auto read = [&](const char* name, const char* setting, std::string_view keys) {
    Json json;
    read_or_refuse(unreadable, name, setting, [&] {
      json = config_with(folder / name, keys);
      if (json.is_null() && folder.filename() == "onnx") {
        json = config_with(folder.parent_path() / name, keys);
      }
    });
    return json;
  };
  const Json config = read("config.json", "labels",
                           "id2label pretrained_cfg crop_pct architectures transformers_version "
                           "problem_type");
  Json preprocessor = read("preprocessor_config.json", "mean", "");
  if (preprocessor.is_null()) {
    preprocessor =
        member(read("processor_config.json", "mean", "image_processor"), "image_processor");
  }
  add_configs(model, config, preprocessor);
  add_settings(model, unreadable);
}

}  // namespace tercel
