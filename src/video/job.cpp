#include "video/job.h"

namespace tercel::video {

void Job::use_model(const std::filesystem::path& model) {
  if (!primary) primary = ModelConfig{.options = {.prefer_fp16 = true}};
  primary->model = model;
  primary->weights.clear();
}

}  // namespace tercel::video
