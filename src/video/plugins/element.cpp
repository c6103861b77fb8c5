// libgsttercel.so: the GStreamer element tercelinfer.

#include <gst/base/gstbasetransform.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "video/analysis/annotate.h"
#include "video/analysis/secondary.h"
#include "video/analysis/tracker.h"
#include "video/config/deepstream.h"
#include "video/plugins/frames.h"

namespace tercel::video {
namespace {

using Region = GstVideoRegionOfInterestMeta;

Region* add_region(GstBuffer* buffer, const Object& object) {
  const auto pixel = [](float position) { return static_cast<guint>(std::lround(position)); };
  const auto [x1, y1, x2, y2] = object.box;
  Region* region = gst_buffer_add_video_region_of_interest_meta(
      buffer, object.label.c_str(), pixel(x1), pixel(y1), pixel(std::max(x1, x2)) - pixel(x1),
      pixel(std::max(y1, y2)) - pixel(y1));
  region->id = object.id;
  gst_video_region_of_interest_meta_add_param(
      region, gst_structure_new("detection", "label_id", G_TYPE_INT, object.class_id, "confidence",
                                G_TYPE_DOUBLE, double{object.score}, "model_id", G_TYPE_INT,
                                object.model_id, nullptr));
  return region;
}

void add_classes(Region* region, std::span<const Classification> classes) {
  for (const auto& [class_id, score, label] : classes) {
    gst_video_region_of_interest_meta_add_param(
        region, gst_structure_new("classification", "label", G_TYPE_STRING, label.c_str(),
                                  "label_id", G_TYPE_INT, class_id, "confidence", G_TYPE_DOUBLE,
                                  double{score}, nullptr));
  }
}

std::vector<Region*> regions_of(GstBuffer* buffer) {
  std::vector<Region*> regions;
  void* state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(
             buffer, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)) {
    regions.push_back(reinterpret_cast<Region*>(meta));
  }
  return regions;
}

/// The region may be from any element, and so lack our parameters.
Object object_of(Region* region) {
  Object object{.id = region->id};
  object.label = region->roi_type != 0 ? g_quark_to_string(region->roi_type) : "";
  object.box = {static_cast<float>(region->x), static_cast<float>(region->y),
                static_cast<float>(region->x + region->w),
                static_cast<float>(region->y + region->h)};
  double score = 1;
  if (const GstStructure* about =
          gst_video_region_of_interest_meta_get_param(region, "detection")) {
    gst_structure_get_int(about, "label_id", &object.class_id);
    gst_structure_get_int(about, "model_id", &object.model_id);
    gst_structure_get_double(about, "confidence", &score);
  }
  object.score = static_cast<float>(score);
  return object;
}

/// The element's work, apart from GObject.
class Inference {
 public:
  std::string config_file;
  std::string model_file;
  std::string device = "auto";
  bool draws = false;
  bool tracks = true;
  GstVideoInfo format{};

  void start(const std::function<void(std::string_view)>& note) {
    Job job;
    if (!config_file.empty()) add_config(config_file, job, note);
    if (!model_file.empty()) job.use_model(model_file);
    if (!job.sources.empty() || job.secondaries.size() + (job.primary ? 1 : 0) != 1) {
      fail("set either config-file-path to an nvinfer config, or model to a model");
    }
    config_ = job.primary ? *job.primary : job.secondaries.front();
    config_.options.device = device;
    config_.options.on_note = note;
    note(job.primary ? primary_.emplace(config_, config_.load(), 1, tracks).description()
                     : secondary_.emplace(config_).description());
  }

  void stop() {
    primary_.reset();
    secondary_.reset();
    tracker_ = {};
    frames_ = 0;
  }

  void process(GstBuffer* buffer) {
    GstVideoFrame frame;
    const int access =
        int{GST_VIDEO_FRAME_MAP_FLAG_NO_REF} | (draws ? GST_MAP_READWRITE : GST_MAP_READ);
    if (!gst_video_frame_map(&frame, &format, buffer, static_cast<GstMapFlags>(access))) {
      fail("a frame cannot be mapped into memory");
    }
    const std::shared_ptr<void> cleanup(&frame, gst_video_frame_unmap);
    const ImageView image = view_of(frame);
    const Findings findings = primary_ ? infer(image, buffer) : classify_regions(image, buffer);
    if (draws) annotate(Canvas::over(image), findings, config_.style);
    ++frames_;
  }

 private:
  Findings infer(const ImageView& image, GstBuffer* buffer) {
    Findings findings;
    if (frames_ % (config_.interval + 1) == 0) findings = primary_->run({&image, 1}).front();
    if (tracks) tracker_.follow(findings, frames_, image.width, image.height);
    for (const Object& object : findings.objects) add_region(buffer, object);
    if (!findings.classes.empty()) {
      const auto& [class_id, score, label] = findings.classes.front();
      const Box whole{0, 0, static_cast<float>(image.width), static_cast<float>(image.height)};
      add_classes(add_region(buffer, {{class_id, score, whole, label}}), findings.classes);
    }
    return findings;
  }

  Findings classify_regions(const ImageView& image, GstBuffer* buffer) {
    const std::vector<Region*> regions = regions_of(buffer);
    Findings findings{.objects = std::vector<Object>(regions.size())};
    std::ranges::transform(regions, findings.objects.begin(), object_of);
    const Scene scene{0, frames_, image, &findings};
    secondary_->classify({&scene, 1});
    for (std::size_t i = 0; i < regions.size(); ++i)
      add_classes(regions[i], findings.objects[i].classes);
    return findings;
  }

  ModelConfig config_;
  std::optional<Network> primary_;
  std::optional<Secondary> secondary_;
  Tracker tracker_;
  Index frames_ = 0;
};

struct TercelInfer {
  GstBaseTransform parent;
  Inference* inference;
};

struct TercelInferClass {
  GstBaseTransformClass parent;
};

G_DEFINE_TYPE(TercelInfer, tercel_infer, GST_TYPE_BASE_TRANSFORM)  // NOLINT: GLib's casts.

Inference& inference_of(void* element) { return *static_cast<TercelInfer*>(element)->inference; }

/// No exception may unwind through GStreamer, so they become errors on the bus.
bool succeeds(GstBaseTransform* element, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    GST_ELEMENT_ERROR(element, LIBRARY, FAILED, ("%s", error.what()), (nullptr));
    return false;
  }
}

// Properties are numbered from 1: first these, then the flags.
struct TextProperty {
  const char* name;
  std::string Inference::* member;
  const char* help;
};

struct FlagProperty {
  const char* name;
  bool Inference::* member;
  const char* help;
};

constexpr std::array text_properties{
    TextProperty{"config-file-path", &Inference::config_file, "An nvinfer config, INI or YAML"},
    TextProperty{"model", &Inference::model_file, "A model, alone or instead of the config's"},
    TextProperty{"device", &Inference::device, "auto, cpu, cuda or cuda:N"}};

constexpr std::array flag_properties{
    FlagProperty{"draw", &Inference::draws, "Draw the boxes and labels on the frames"},
    FlagProperty{"track", &Inference::tracks, "Give each region the id of its track"}};

void set_property(GObject* element, guint id, const GValue* value, GParamSpec* /*spec*/) {
  if (id > text_properties.size()) {
    inference_of(element).*flag_properties.at(id - 1 - text_properties.size()).member =
        g_value_get_boolean(value) != 0;
  } else {
    const char* words = g_value_get_string(value);
    inference_of(element).*text_properties.at(id - 1).member = words != nullptr ? words : "";
  }
}

void get_property(GObject* element, guint id, GValue* value, GParamSpec* /*spec*/) {
  const Inference& inference = inference_of(element);
  if (id > text_properties.size()) {
    g_value_set_boolean(value,
                        inference.*flag_properties.at(id - 1 - text_properties.size()).member);
  } else {
    g_value_set_string(value, (inference.*text_properties.at(id - 1).member).c_str());
  }
}

void install_properties(GObjectClass* type) {
  type->set_property = set_property;
  type->get_property = get_property;
  const auto access = static_cast<GParamFlags>(int{G_PARAM_READWRITE} | GST_PARAM_MUTABLE_READY);
  const Inference usual;
  guint id = 0;
  for (const auto& [name, member, help] : text_properties) {
    g_object_class_install_property(
        type, ++id, g_param_spec_string(name, name, help, (usual.*member).c_str(), access));
  }
  for (const auto& [name, member, help] : flag_properties) {
    g_object_class_install_property(type, ++id,
                                    g_param_spec_boolean(name, name, help, usual.*member, access));
  }
}

void install_processing(GstBaseTransformClass* type) {
  type->start = [](GstBaseTransform* element) -> gboolean {
    const auto note = [element](std::string_view line) {
      GST_ELEMENT_INFO(element, LIBRARY, SETTINGS, (nullptr), ("%s", std::string(line).c_str()));
    };
    return succeeds(element, [&] { inference_of(element).start(note); });
  };
  type->stop = [](GstBaseTransform* element) -> gboolean {
    return succeeds(element, [&] { inference_of(element).stop(); });
  };
  type->set_caps = [](GstBaseTransform* element, GstCaps* caps, GstCaps* /*the same*/) {
    return gst_video_info_from_caps(&inference_of(element).format, caps);
  };
  type->transform_ip = [](GstBaseTransform* element, GstBuffer* buffer) {
    return succeeds(element, [&] { inference_of(element).process(buffer); }) ? GST_FLOW_OK
                                                                             : GST_FLOW_ERROR;
  };
}

void tercel_infer_class_init(TercelInferClass* type) {
  GstElementClass* element = &type->parent.parent_class;
  gst_element_class_set_static_metadata(
      element, "tercel inference", "Filter/Analyzer/Video",
      "Detects, tracks and classifies objects, and attaches them as regions of interest", "tercel");
  GstCaps* caps = gst_caps_from_string(GST_VIDEO_CAPS_MAKE("{ NV12, I420, RGB }"));
  gst_element_class_add_pad_template(
      element, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps));
  gst_element_class_add_pad_template(
      element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
  gst_caps_unref(caps);

  GObjectClass* object = G_OBJECT_CLASS(type);
  object->finalize = [](GObject* instance) {
    delete &inference_of(instance);
    G_OBJECT_CLASS(tercel_infer_parent_class)->finalize(instance);
  };
  install_properties(object);
  install_processing(&type->parent);
}

void tercel_infer_init(TercelInfer* element) { element->inference = new Inference; }

gboolean register_element(GstPlugin* plugin) {
  return gst_element_register(plugin, "tercelinfer", GST_RANK_NONE, tercel_infer_get_type());
}

}  // namespace
}  // namespace tercel::video

#define PACKAGE "tercel"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, tercel, "Vision models, run by tercel",
                  tercel::video::register_element, TERCEL_VERSION, "Apache 2.0", PACKAGE, PACKAGE)
