#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "base/tensor.h"

namespace tercel::hub {

/// The float32 tensors of a `.safetensors` file, by name and in place.
class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& path);

  bool has(const std::string& name) const { return tensors_.contains(name); }

  /// Fails if there is no such tensor, or it has another rank.
  const Tensor& at(const std::string& name, Index rank) const;

 private:
  std::map<std::string, Tensor> tensors_;
};

}  // namespace tercel::hub
