#include "video/plugins/regions.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tercel::video {
namespace {

template <class... Fields>
GstStructure* add_parameter(RegionMeta* region, const char* name, Fields... fields) {
  GstStructure* parameter = gst_structure_new(name, fields..., nullptr);
  gst_video_region_of_interest_meta_add_param(region, parameter);
  return parameter;
}

/// Unless `values` are empty, or the region has such a parameter already.
GstStructure* add_data(RegionMeta* region, const char* name, const auto& values) {
  if (values.empty() || gst_video_region_of_interest_meta_get_param(region, name) != nullptr)
    return nullptr;
  GBytes* bytes = g_bytes_new(values.data(), std::span(values).size_bytes());
  GstStructure* parameter = add_parameter(region, name, "data", G_TYPE_BYTES, bytes);
  g_bytes_unref(bytes);
  return parameter;
}

template <class T>
void add_patch(RegionMeta* region, const char* name, const Patch<T>& patch) {
  if (GstStructure* parameter = add_data(region, name, patch.values)) {
    gst_structure_set(parameter, "left", G_TYPE_INT, patch.left, "top", G_TYPE_INT, patch.top,
                      "width", G_TYPE_INT, patch.width, "height", G_TYPE_INT, patch.height,
                      nullptr);
  }
}

template <class T>
std::vector<T> data_of(RegionMeta* region, const char* name) {
  const GstStructure* parameter = gst_video_region_of_interest_meta_get_param(region, name);
  GBytes* bytes = nullptr;
  if (parameter == nullptr || !gst_structure_get(parameter, "data", G_TYPE_BYTES, &bytes, nullptr))
    return {};
  std::vector<T> values(g_bytes_get_size(bytes) / sizeof(T));
  if (!values.empty()) {
    std::memcpy(values.data(), g_bytes_get_data(bytes, nullptr), values.size() * sizeof(T));
  }
  g_bytes_unref(bytes);
  return values;
}

RegionMeta* add_region(GstBuffer* buffer, const Detection& object, int model_id) {
  const auto pixel = [](float position) {
    return static_cast<guint>(std::lround(std::max(0.0F, position)));
  };
  const auto [x1, y1, x2, y2] = object.box;
  RegionMeta* region = gst_buffer_add_video_region_of_interest_meta(
      buffer, object.label.c_str(), pixel(x1), pixel(y1), pixel(std::max(x1, x2)) - pixel(x1),
      pixel(std::max(y1, y2)) - pixel(y1));
  add_parameter(region, "detection", "label_id", G_TYPE_INT, object.class_id, "confidence",
                G_TYPE_DOUBLE, double{object.score}, "model_id", G_TYPE_INT, model_id);
  return region;
}

void add_objects(GstBuffer* buffer, const Result& objects, int model_id, int parent_id) {
  for (std::size_t row = 0; row < objects.boxes.size(); ++row) {
    RegionMeta* region = add_region(
        buffer,
        {objects.classes[row], objects.scores[row], objects.boxes[row], objects.labels[row]},
        model_id);
    region->id = objects.ids.empty() ? 0 : objects.ids[row];
    region->parent_id = parent_id;
    add_found(buffer, region, objects, row, model_id);
  }
}

/// For a result that is about all of the region.
void describe_region(RegionMeta* region, const Result& result) {
  for (std::size_t i = 0; i < result.classes.size(); ++i) {
    add_parameter(region, result.task == Task::classify ? "classification" : "share", "label",
                  G_TYPE_STRING, result.labels[i].c_str(), "label_id", G_TYPE_INT,
                  result.classes[i], "confidence", G_TYPE_DOUBLE, double{result.scores[i]});
  }
  if (!result.vectors.empty()) add_data(region, "embedding", result.vectors.front());
  add_patch(region, "map", result.map);
}

}  // namespace

void add_found(GstBuffer* buffer, RegionMeta* region, const Result& objects, std::size_t row,
               int model_id) {
  if (!objects.keypoints.empty()) add_data(region, "keypoints", objects.keypoints[row]);
  if (!objects.corners.empty()) add_data(region, "corners", objects.corners[row]);
  if (!objects.vectors.empty()) add_data(region, "embedding", objects.vectors[row]);
  if (!objects.masks.empty()) add_patch(region, "mask", objects.masks[row]);
  if (!objects.texts.empty() && !objects.texts[row].empty()) {
    add_parameter(region, "text", "text", G_TYPE_STRING, objects.texts[row].c_str());
  }
  if (objects.found.empty()) return;
  for (const Result& finding : objects.found[row]) {
    finding.boxes.empty() ? describe_region(region, finding)
                          : add_objects(buffer, finding, model_id, region->id);
  }
}

void add_regions(GstBuffer* buffer, const Result& result, bool has_objects, int model_id) {
  if (has_objects || !result.boxes.empty()) return add_objects(buffer, result, model_id, 0);
  if (result.size() == 0 && result.map.empty()) return;
  Detection whole{0,
                  1,
                  {0, 0, static_cast<float>(result.width), static_cast<float>(result.height)},
                  name_of(result.task)};
  if (result.task == Task::classify) {
    whole = {result.classes.front(), result.scores.front(), whole.box, result.labels.front()};
  }
  describe_region(add_region(buffer, whole, model_id), result);
}

std::map<int, RegionTable> regions_of(GstBuffer* buffer, const ImageView& image) {
  std::map<int, RegionTable> tables;
  void* state = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(
             buffer, &state, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE)) {
    auto* region = reinterpret_cast<RegionMeta*>(meta);
    int class_id = 0, model_id = 0;
    double score = 1;
    if (const GstStructure* about =
            gst_video_region_of_interest_meta_get_param(region, "detection")) {
      gst_structure_get_int(about, "label_id", &class_id);
      gst_structure_get_int(about, "model_id", &model_id);
      gst_structure_get_double(about, "confidence", &score);
    }
    auto& [regions, objects] = tables[model_id];
    regions.push_back(region);
    objects.width = image.width;
    objects.height = image.height;
    objects.boxes.push_back({static_cast<float>(region->x), static_cast<float>(region->y),
                             static_cast<float>(region->x + region->w),
                             static_cast<float>(region->y + region->h)});
    objects.scores.push_back(static_cast<float>(score));
    objects.classes.push_back(class_id);
    objects.labels.emplace_back(region->roi_type != 0 ? g_quark_to_string(region->roi_type) : "");
    objects.ids.push_back(region->id);
    objects.keypoints.push_back(data_of<Keypoint>(region, "keypoints"));
    std::ranges::copy(data_of<Quad>(region, "corners"), std::back_inserter(objects.corners));
  }
  for (auto& [model_id, table] : tables) {
    Result& objects = table.objects;
    if (objects.corners.size() != objects.boxes.size()) objects.corners.clear();
    if (std::ranges::max(objects.ids) == 0) objects.ids.clear();
  }
  return tables;
}

}  // namespace tercel::video
