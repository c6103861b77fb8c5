#pragma once

#include "video/analysis/model_config.h"
#include "video/config/config_file.h"

namespace tercel::video {

/// Opens none of the files that it names.
ModelConfig read_nvinfer(ConfigFile& file);

/// Sets a class's colour from a key of red, green, blue and alpha in 0..1, if the key is there.
void read_color(ConfigGroup& group, std::string_view key, int class_id, DrawOptions& style);

}  // namespace tercel::video
