#pragma once

// Tensors as trtexec stores them: bare bytes, in the types that --inputIOFormats and
// --outputIOFormats give, else in the model's.

#include "trtexec/flags.h"

namespace tercel::cli::trtexec {

/// From --loadInputs where it names one, else seeded.
std::vector<Tensor> load_inputs(const LoadedModel& model, const TensorTypes& types,
                                const Flags& flags);

/// Writes "NAME.input.1.3.8.8.Float.raw" and the like into the current folder.
void dump_raw(const LoadedModel& model, std::span<const TensorView> inputs,
              std::span<const TensorView> outputs, const Flags& flags, FileGuard& guard);

}  // namespace tercel::cli::trtexec
