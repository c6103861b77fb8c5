#pragma once

#include <functional>

#include "video/job.h"

namespace tercel::video {

/// Adds an nvinfer config or one of deepstream-app to `job`. `note` gets a line for each file with
/// keys that are not honoured.
void add_config(const std::filesystem::path& path, Job& job,
                const std::function<void(std::string_view)>& note);

}  // namespace tercel::video
