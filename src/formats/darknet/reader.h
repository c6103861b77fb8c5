#pragma once

#include <filesystem>

#include "graph/model.h"

namespace tercel {

/// Whether the name ends in `.cfg` or `.weights`.
bool is_darknet_file(const std::filesystem::path& path);

/// Reads a Darknet model, given either of its two files, as ONNX nodes. The outputs are the raw
/// inputs of its [yolo] or [region] layers, whose anchors go into the metadata.
Model read_darknet(const std::filesystem::path& path);

}  // namespace tercel
