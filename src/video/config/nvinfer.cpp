#include "video/config/nvinfer.h"

#include <algorithm>
#include <array>

#include "vision/draw.h"

namespace tercel::video {
namespace {

constexpr int any_number = std::numeric_limits<int>::max();
constexpr int most_classes = 100'000;
constexpr float most_pixels = 1e6F;

/// Compiled parsers, and the head that reads the same outputs. One that takes several kinds of
/// output has none, or that for the kind which could be mistaken; the rest are recognised.
constexpr std::array<std::pair<std::string_view, const char*>, 16> known_parsers{{
    {"NvDsInferParseYoloSeg", "box-masks"},
    {"NvDsInferParseYoloSegCuda", "box-masks"},
    {"NvDsInferParseYolo", "yolo-rows"},
    {"NvDsInferParseYoloCuda", "yolo-rows"},
    {"NvDsInferParseCustomYoloV2", "yolov2"},
    {"NvDsInferParseCustomYoloV2Tiny", "yolov2"},
    {"NvDsInferParseCustomYoloV3", ""},
    {"NvDsInferParseCustomYoloV3Tiny", ""},
    {"NvDsInferParseCustomYoloV4", ""},
    {"NvDsInferParseCustomYoloV5", "yolov5"},
    {"NvDsInferParseCustomYoloV7", ""},
    {"NvDsInferParseCustomYoloV7_cuda", ""},
    {"NvDsInferParseCustomYoloV8", ""},
    {"NvDsInferParseCustomYolox", "yolox"},
    {"NvDsInferParseCustomYoloX", "yolox"},
    {"NvDsInferParseCustomEfficientNMS", "nms-plugin"},
}};

void read_model(ConfigGroup& keys, ModelConfig& config) {
  config.model = keys.path("onnx-file");
  if (!config.model.empty()) return;
  if (keys.find("custom-network-config") != nullptr && keys.find("model-file") != nullptr) {
    config.model = keys.path("custom-network-config");
    config.weights = keys.path("model-file");
    keys.accept("engine-create-func-name", "NvDsInferYoloCudaEngineGet");
    return;
  }
  if (const ConfigEntry* engine = keys.find("model-engine-file");
      engine != nullptr && extension_of(engine->value) == ".tercel") {
    config.model = keys.path("model-engine-file");
    return;
  }
  constexpr std::array<std::pair<const char*, const char*>, 5> unreadable{{
      {"tlt-encoded-model", "an encrypted TAO model cannot be read; export it from TAO as ONNX"},
      {"uff-file", "a UFF model cannot be read; export the TensorFlow model as ONNX"},
      {"proto-file", "a Caffe model cannot be read; convert it to ONNX"},
      {"model-file",
       "a Caffe model cannot be read, and Darknet's needs custom-network-config; "
       "or convert it to ONNX"},
      {"model-engine-file",
       "only TensorRT reads its engines; find the model that it was built from"},
  }};
  for (const auto& [key, why] : unreadable) {
    if (keys.find(key) != nullptr) keys.refuse(key, text("{}, and name that as onnx-file", why));
  }
  fail("{}: it names no model; add onnx-file to [property]", config.config.string());
}

void read_precision(ConfigGroup& keys, ModelConfig& config) {
  constexpr int fp32 = 0, int8 = 1;
  const int mode = keys.number("network-mode", fp32, 0, 3);
  config.options.precision = mode == fp32 ? Precision::fp32 : Precision::fp16;
  if (mode == int8) config.calibration = keys.path("int8-calib-file");
  config.gpu = keys.number("gpu-id", 0, 0, 1023);
}

void read_preprocessing(ConfigGroup& keys, Metadata& metadata) {
  const double scale = keys.number("net-scale-factor", 1.0, 1e-9, 1e9);
  metadata["tercel.std"] = text("{:.6g}", 1 / scale);
  const std::vector<float> offsets = keys.numbers<float>("offsets");
  if (offsets.size() == 2 || offsets.size() > 3)
    keys.refuse("offsets", "give one for each channel");
  metadata["tercel.mean"] = offsets.empty() ? "0" : join(offsets, ",");
  // Grey, and the order of the axes, are plain from the model's input.
  metadata["tercel.channels"] = keys.number("model-color-format", 0, 0, 2) == 1 ? "bgr" : "rgb";
  keys.take("network-input-order");

  const bool is_centred = keys.flag("symmetric-padding");
  metadata["tercel.fit"] = !keys.flag("maintain-aspect-ratio") ? "stretch"
                           : is_centred                        ? "letterbox"
                                                               : "letterbox-top-left";
  metadata["tercel.pad"] = "0";
  const ConfigEntry* filter = keys.find("scaling-filter");
  metadata["tercel.resample"] = filter != nullptr && filter->value == "0" ? "nearest" : "linear";
  for (const char* honoured : {"0", "1"}) keys.accept("scaling-filter", honoured);
  for (const char* key : {"uff-input-dims", "input-dims", "infer-dims"}) {
    const std::vector<int> sizes = keys.numbers<int>(key);
    if (sizes.empty()) continue;
    if (sizes.size() < 3) keys.refuse(key, "give channels, height and width, as in 3;544;960");
    metadata["tercel.size"] = text("{}x{}", sizes[1], sizes[2]);
  }
}

void read_parser(ConfigGroup& keys, Metadata& metadata) {
  const ConfigEntry* parser = keys.find("parse-bbox-instance-mask-func-name");
  if (parser == nullptr) parser = keys.find("parse-bbox-func-name");
  if (parser == nullptr) return;
  for (const auto& [name, head] : known_parsers) {
    if (name != parser->value) continue;
    keys.take(parser->key);
    metadata["tercel.likely_head"] = head;
  }
}

SizeRange read_size(ConfigGroup& keys, const char* prefix, const char* width, const char* height,
                    SizeRange size) {
  const auto read = [&](const char* bound, const char* side, float& target) {
    target = keys.number(text("{}-{}-{}", prefix, bound, side), target, 0.0F, most_pixels);
  };
  read("min", width, size.least_width);
  read("min", height, size.least_height);
  read("max", width, size.most_width);
  read("max", height, size.most_height);
  return size;
}

ClassRule read_class_rule(ConfigGroup& keys, const BoxRules& rules) {
  ClassRule rule = rules.usual;
  const auto share = [&](const char* key, float& target) {
    target = keys.number(key, target, 0.0F, 1.0F);
  };
  // A threshold above 1 is how people switch a class off.
  for (const char* key : {"threshold", "pre-cluster-threshold"}) {
    rule.threshold = keys.number(key, rule.threshold, 0.0F, most_pixels);
  }
  share("post-cluster-threshold", rule.final_threshold);
  rule.most = keys.number("topk", rule.most, -1, any_number);
  if (rules.suppresses) share("nms-iou-threshold", rule.iou);
  if (rules.clusters) {
    share("eps", rule.reach);
    rule.least_members = keys.number("minBoxes", rule.least_members, 0, any_number);
    rule.least_total = keys.number("dbscan-min-score", rule.least_total, 0.0F, most_pixels);
  }
  rule.size = read_size(keys, "detected", "w", "h", rule.size);
  rule.top_band = keys.number("roi-top-offset", rule.top_band, 0.0F, most_pixels);
  rule.bottom_band = keys.number("roi-bottom-offset", rule.bottom_band, 0.0F, most_pixels);
  return rule;
}

void read_detector(ConfigFile& file, ModelConfig& config) {
  ConfigGroup& keys = file["property"];
  BoxRules& rules = config.rules.emplace();
  read_parser(keys, config.options.metadata);
  if (keys.find("num-detected-classes") != nullptr) {
    rules.class_count = keys.number("num-detected-classes", 0, 1, most_classes);
  }
  for (const int id : keys.numbers<int>("filter-out-class-ids")) rules.dropped_classes.insert(id);
  rules.crops_to_bands = keys.flag("crop-objects-to-roi-boundary");

  enum Mode : std::uint8_t { rectangles, dbscan, nms, both, none };
  const int mode = keys.number<int>(
      "cluster-mode", keys.flag("enable-dbscan") ? dbscan : rectangles, rectangles, none);
  rules.clusters = mode == dbscan || mode == both;
  rules.suppresses = mode != dbscan && mode != none;
  // What DeepStream does instead of grouping rectangles, since it is built without OpenCV.
  if (mode == rectangles) rules.usual = {.iou = 0.5F, .most = 20};

  ConfigGroup& all = file["class-attrs-all"];
  rules.usual = read_class_rule(all, rules);
  for (int id = 0; id < rules.class_count.value_or(0); ++id) {
    if (all.find("border-color") == nullptr) break;
    read_color(all, "border-color", id, config.style);
  }
  for (const auto& [id, group] : file.numbered("class-attrs-")) {
    if (id >= rules.class_count.value_or(most_classes)) {
      fail("{}: [{}] is for a class past num-detected-classes; classes count from 0",
           config.config.string(), group->name);
    }
    rules.by_class[id] = read_class_rule(*group, rules);
    read_color(*group, "border-color", id, config.style);
  }
}

void read_pixel_threshold(ConfigGroup& keys, Metadata& metadata) {
  metadata["tercel.pixel_threshold"] =
      text("{}", keys.number("segmentation-threshold", 0.0F, -most_pixels, most_pixels));
}

void read_task(ConfigFile& file, ModelConfig& config) {
  enum Type : std::uint8_t { detector, classifier, segmenter, instance_segmenter, other = 100 };
  ConfigGroup& keys = file["property"];
  Metadata& metadata = config.options.metadata;
  const int type = keys.number<int>("network-type",
                                    keys.flag("is-classifier") ? classifier : detector, 0, other);
  if (type == detector || type == instance_segmenter) {
    config.prediction.needs = Task::detect;
    read_detector(file, config);
  }
  switch (type) {
    case detector: break;
    case classifier:
      config.prediction.needs = Task::classify;
      config.class_threshold = keys.number("classifier-threshold", 0.0F, 0.0F, 1.0F);
      keys.accept("parse-classifier-func-name", "NvDsInferClassiferParseCustomSoftmax");  // Sic.
      break;
    case segmenter:
      metadata["tercel.task"] = name_of(Task::segment);
      read_pixel_threshold(keys, metadata);
      keys.take("segmentation-output-order");  // It is plain from the model.
      break;
    case instance_segmenter:
      // Configs for poses have this type too, so the model must tell which it is.
      if (keys.number("segmentation-threshold", 0.0F, 0.0F, 1.0F) > 0)
        read_pixel_threshold(keys, metadata);
      keys.take("output-instance-mask");
      break;
    case other:
      config.takes_lists_for_features = config.labels.empty();
      keys.take("output-tensor-meta");  // They come decoded.
      break;
    default: keys.refuse("network-type", text("{} is not 0, 1, 2, 3 or 100", type));
  }
}

ObjectFilter read_object_filter(ConfigGroup& keys) {
  const std::vector<int> classes = keys.numbers<int>("operate-on-class-ids");
  keys.accept("classifier-async-mode", "0");
  const int interval = keys.number("secondary-reinfer-interval", -1, 0, any_number);
  return {keys.number("operate-on-gie-id", -1, -1, any_number),
          {classes.begin(), classes.end()},
          read_size(keys, "input-object", "width", "height", {}),
          interval >= 0 ? std::optional(interval) : std::nullopt};
}

}  // namespace

void read_color(ConfigGroup& group, std::string_view key, int class_id, DrawOptions& style) {
  const std::vector<float> parts = group.numbers<float>(key);
  if (parts.empty()) return;
  if (parts.size() < 3) group.refuse(key, "give red, green, blue and alpha, as in 1;0;0;1");
  while (std::ssize(style.colors) <= class_id) {
    style.colors.push_back(color_of(static_cast<int>(style.colors.size()), {}));
  }
  for (int c = 0; c < 3; ++c)
    style.colors[class_id][c] = std::lround(std::clamp(parts[c], 0.0F, 1.0F) * 255);
}

ModelConfig read_nvinfer(ConfigFile& file) {
  ModelConfig config{.config = file.path()};
  ConfigGroup& keys = file["property"];
  read_model(keys, config);
  read_precision(keys, config);
  read_preprocessing(keys, config.options.metadata);
  config.labels = keys.path("labelfile-path");
  config.batch = keys.number("batch-size", 0, 1, 1024);
  config.id = keys.number("gie-unique-id", 15, 0, any_number);
  for (const char* key : {"enable-dla", "force-implicit-batch-dim", "input-tensor-from-meta",
                          "output-tensor-meta", "output-instance-mask", "scaling-compute-hw"}) {
    keys.accept(key, "0");
  }

  read_task(file, config);
  if (keys.number("process-mode", 1, 1, 2) == 2) {
    config.secondary = read_object_filter(keys);
    keys.accept("interval", "0");
  } else {
    config.interval = keys.number("interval", 0, 0, any_number - 1);
  }
  return config;
}

}  // namespace tercel::video
