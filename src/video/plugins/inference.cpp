#include "video/plugins/inference.h"

#include "base/strings.h"
#include "tercel/hub.h"
#include "video/analysis/annotate.h"
#include "video/config/deepstream.h"
#include "video/plugins/frames.h"
#include "video/plugins/regions.h"
#include "vision/pipeline.h"

namespace tercel::video {

Inference::Inference(ElementSettings settings, const std::function<void(std::string_view)>& note)
    : settings_(std::move(settings)) {
  Job job;
  if (!settings_.config_file.empty()) add_config(settings_.config_file, job, note);
  if (!settings_.model.empty()) job.use_model(find_model(settings_.model));
  if (!job.sources.empty() || job.secondaries.size() + (job.primary ? 1 : 0) != 1) {
    fail("set either config-file-path to an nvinfer config, or model to a model");
  }
  config_ = job.primary ? *job.primary : job.secondaries.front();
  config_.options.device = settings_.device;
  config_.options.on_note = note;
  if (!settings_.task.empty()) {
    config_.options.metadata["tercel.task"] = name_of(task_named(settings_.task));
  }
  for (const std::string_view name : split(settings_.classes, ",")) {
    config_.prediction.classes.emplace_back(name);
  }
  for (const std::string_view name : split(settings_.then, ",")) {
    config_.followers.push_back(
        {.model = find_model(name), .options = {.prefer_fp16 = true, .on_note = note}});
  }
  if (job.primary) {
    primary_.emplace(config_, config_.load_all(), 1, settings_.tracks);
    for (const std::string& line : primary_->descriptions()) note(line);
  } else {
    note(secondaries_.add(config_));
  }
}

void Inference::process(GstBuffer* buffer, const GstVideoInfo& format) {
  const MappedFrame frame(buffer, format, settings_.draws ? GST_MAP_READWRITE : GST_MAP_READ);
  const ImageView& image = frame.image();
  if (image.pixels == nullptr) throw_error(MappedFrame::unreadable);
  if (primary_) {
    const Result result = infer(image);
    add_regions(buffer, result, primary_->finds_objects(), config_.id);
    if (settings_.draws) annotate(Canvas::over(image), result, config_.style);
  } else {
    follow_regions(image, buffer);
  }
  ++frames_;
}

void Inference::forget_objects() {
  timeline_.reset();
  frames_ = 0;
  secondaries_.forget_objects();
}

Result Inference::infer(const ImageView& image) {
  Findings findings;
  if (frames_ % (config_.interval + 1) == 0) {
    const Region whole = whole_of(image);
    findings = std::move(primary_->run({&whole, 1}).front());
  }
  if (!timeline_) {
    timeline_.emplace(Timeline::Settings{primary_->task(), primary_->finds_objects(),
                                         settings_.tracks, config_.interval});
  }
  timeline_->follow(findings, {image, frames_});
  return std::move(findings.result);
}

void Inference::follow_regions(const ImageView& image, GstBuffer* buffer) {
  std::map<int, RegionTable> tables = regions_of(buffer, image);
  for (auto& [model_id, table] : tables) {
    const Scene scene{0, frames_, image, &table.objects};
    secondaries_.follow({&scene, 1}, model_id);
    for (std::size_t row = 0; row < table.regions.size(); ++row) {
      add_found(buffer, table.regions[row], table.objects, row, config_.id);
    }
  }
  // Last, so that no model sees a drawing.
  for (const auto& [model_id, table] : tables) {
    if (settings_.draws) annotate(Canvas::over(image), table.objects, config_.style);
  }
}

}  // namespace tercel::video
