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
std::vector<Tensor> given_or_seeded_inputs(const LoadedModel& model, const ModelFlags& flags,
                                           const std::vector<std::string>& feeds);

/// Writes each output into `folder`, unless that is empty, and returns their name, file, shape and
/// dtype.
Json write_outputs(const Engine& engine, std::span<const TensorView> outputs,
                   const std::string& folder);

}  // namespace tercel::cli
