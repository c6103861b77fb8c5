#include "video/analysis/secondary.h"

#include <algorithm>

#include "runtime/pictures.h"

namespace tercel::video {
namespace {

/// Starts on even coordinates and has even sizes, as in nvinfer, so that chroma stays in step.
/// Empty if that leaves nothing.
ImageView crop(ImageView image, const Box& box) {
  const auto span = [](float from, float to, int size) {
    const int start = round_up(static_cast<int>(std::max(from, 0.0F)), 2);
    return std::pair(start, std::min(static_cast<int>(to - from), size - start) / 2 * 2);
  };
  const auto [left, width] = span(box.x1, box.x2, image.width);
  const auto [top, height] = span(box.y1, box.y2, image.height);
  if (width < 1 || height < 1) return {};
  image.pixels += top * image.row_bytes + (image.is_yuv() ? left : 3 * left);
  image.width = width;
  image.height = height;
  if (image.is_yuv()) {
    const Index offset = chroma_offset(image.chroma, left, top);
    image.chroma.u += offset;
    image.chroma.v += offset;
  }
  return image;
}

}  // namespace

Secondary::Secondary(const ModelConfig& config)
    : filter_(config.secondary.value()),
      network_(config, config.load(), std::max(config.batch, 1), false) {}

bool Secondary::wants(const Object& object) const {
  return (filter_.model_id < 0 || filter_.model_id == object.model_id) &&
         (filter_.classes.empty() || filter_.classes.contains(object.class_id));
}

bool Secondary::is_due(const Scene& scene, const Object& object) {
  if (object.id == 0) return true;
  constexpr float growth = 1.2F;
  const float area = area_of(corners_of(object.box));
  Memory& memory = memories_[scene.stream][object.id];
  if (area <= growth * memory.area && scene.frame - memory.inferred <= filter_.interval)
    return false;
  memory.inferred = scene.frame;
  memory.area = area;
  return true;
}

void Secondary::classify(std::span<const Scene> scenes) {
  std::vector<ImageView> crops;
  std::vector<const Object*> cropped;
  for (const Scene& scene : scenes) {
    for (const Object& object : scene.findings->objects) {
      if (!wants(object) || !filter_.size.holds(object.box)) continue;
      const ImageView part = crop(scene.image, object.box);
      if (part.pixels == nullptr || !is_due(scene, object)) continue;
      crops.push_back(part);
      cropped.push_back(&object);
    }
  }
  std::vector<Findings> results = network_.run(crops);

  std::size_t next = 0;
  for (const Scene& scene : scenes) {
    std::map<int, Memory>& memories = memories_[scene.stream];
    for (Object& object : scene.findings->objects) {
      if (!wants(object)) continue;
      Memory untracked;
      Memory& memory = object.id != 0 ? memories[object.id] : untracked;
      memory.seen = scene.frame;
      if (next < cropped.size() && cropped[next] == &object)
        memory.classes = results[next++].classes;
      object.classes.insert(object.classes.end(), memory.classes.begin(), memory.classes.end());
    }
  }
  // One that is forgotten too soon is only classified again.
  constexpr Index patience = 100;
  for (const Scene& scene : scenes) {
    std::erase_if(memories_[scene.stream],
                  [&](const auto& entry) { return scene.frame - entry.second.seen > patience; });
  }
}

}  // namespace tercel::video
