#pragma once

#include <array>
#include <string>
#include <vector>

namespace tercel::hub {

struct ShortName {
  const char* name;
  const char* repository;
  const char* commit;
  const char* licence;  ///< Of the weights, as the repository states it.
  const char* command;
  const char* summary;
};

/// Only models that have been run with tercel belong here.
inline constexpr std::array catalog{
    ShortName{"resnet-18", "timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf",
              "Apache-2.0", "classify", "ImageNet, 47 MB"},
    ShortName{"resnet-50", "microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19",
              "Apache-2.0", "classify", "ImageNet, 102 MB"},
    ShortName{"detr-resnet-50", "facebook/detr-resnet-50",
              "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", "Apache-2.0", "detect", "COCO, 167 MB"},
    ShortName{"dinov2-small", "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056",
              "Apache-2.0", "predict", "Embeddings, 88 MB"},
};

/// The names of ImageNet's 1000 classes, fetched once. Empty if they cannot be had.
std::vector<std::string> imagenet_labels();

}  // namespace tercel::hub
