#include "video/job.h"

#include <algorithm>

#include "engine/device.h"

namespace tercel::video {

AnalyticsOptions Shapes::of_stream(int stream) const {
  AnalyticsOptions options{.width = width, .height = height};
  const auto gather = [&](const auto& all, auto& own) {
    for (const auto& it : all) {
      if (it.stream < 0 || it.stream == stream) own.push_back(it.shape);
    }
  };
  gather(lines, options.lines);
  gather(zones, options.zones);
  return options;
}

std::vector<Timeline> Job::timelines(Task task, bool finds_objects,
                                     const Timeline::LookBack& look_back) const {
  std::vector<Timeline> all;
  all.reserve(sources.size());
  for (int stream = 0; stream < std::ssize(sources); ++stream) {
    all.emplace_back(Timeline::Settings{task, finds_objects, tracks, primary.value().interval,
                                        shapes.of_stream(stream), look_back});
  }
  return all;
}

std::optional<int> Job::decoding_gpu() const {
  const Device device = Device::parse(primary.value().device());
  const auto is_there = [&](const ModelConfig& model) {
    return Device::parse(model.device()).name() == device.name();
  };
  const bool decodes = decodes_on_gpu && device.kind == Device::Kind::cuda &&
                       std::ranges::all_of(secondaries, is_there);
  return decodes ? std::optional(device.number) : std::nullopt;
}

void Job::use_model(const std::filesystem::path& model) {
  if (!primary) primary = ModelConfig{.options = {.prefer_fp16 = true}};
  primary->model = model;
  primary->weights.clear();
}

}  // namespace tercel::video
