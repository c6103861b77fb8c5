#pragma once

// Tensors as trtexec stores them: bare bytes, in the types that --inputIOFormats and
// --outputIOFormats give, else in the model's.

#include "trtexec/flags.h"

namespace tercel::cli::trtexec {

/// From --loadInputs where it names one, else seeded.
std::vector<Tensor> load_inputs(const Engine& engine, const TensorTypes& types, const Flags& flags);

/// Writes "NAME.input.1.3.8.8.Float.raw" and the like into the current folder.
void dump_raw(const Engine& engine, std::span<const TensorView> inputs,
              std::span<const TensorView> outputs, const Flags& flags, FileGuard& guard);

/// Makes the tensors that --saveDebugTensors names the model's only outputs.
void expose_debug_tensors(Model& model, const Flags& flags);

/// Runs such a model, and writes their files.
void save_debug_tensors(const Engine& exposed, std::span<const TensorView> inputs,
                        const Flags& flags);

}  // namespace tercel::cli::trtexec
