#pragma once

// The .npy files that commands take as inputs and write as outputs.

#include <span>

#include "base/json.h"
#include "model_flags.h"

namespace tercel::cli {

using NamedTensor = std::pair<std::string, Tensor>;

/// Declares -i, whose values `read_inputs` takes.
void declare_inputs(CommandLine& line, std::vector<std::string>& feeds);

/// Reads each "NAME=FILE.npy". A bare "FILE.npy" gets an empty name.
std::vector<NamedTensor> read_inputs(const std::vector<std::string>& feeds);

/// A tensor for each of the model's inputs, in their order: from `feeds` where it names one, else
/// seeded, with the shape that the flags give.
std::vector<Tensor> given_or_seeded_inputs(const Engine& engine, const ModelFlags& flags,
                                           const std::vector<std::string>& feeds);

/// An .npy file in `folder` for each of a model's outputs, or none if that is empty.
class OutputFiles {
 public:
  OutputFiles(const Engine& engine, std::string folder, FileGuard& guard);

  /// Returns each output's name, file, shape and dtype.
  Json write(std::span<const TensorView> outputs) const;

 private:
  std::vector<TensorInfo> outputs_;
  std::string folder_;
  std::vector<std::string> files_;
};

}  // namespace tercel::cli
