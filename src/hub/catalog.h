#pragma once

#include <array>
#include <string>
#include <vector>

namespace tercel::hub {

struct ShortName {
  const char* name;
  const char* repository;
  const char* command;
  const char* summary;
};

/// Only models that have been run with tercel belong here.
inline constexpr std::array catalog{
    ShortName{"resnet-18", "timm/resnet18.a1_in1k", "classify", "ImageNet, 47 MB, Apache-2.0"},
    ShortName{"resnet-50", "microsoft/resnet-50", "classify", "ImageNet, 102 MB, Apache-2.0"},
    ShortName{"detr-resnet-50", "facebook/detr-resnet-50", "detect", "COCO, 167 MB, Apache-2.0"},
};

/// The names of ImageNet's 1000 classes, fetched once. Empty if they cannot be had.
std::vector<std::string> imagenet_labels();

}  // namespace tercel::hub
