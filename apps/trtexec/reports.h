#pragma once

// What trtexec prints and exports, in the forms that scripts match.

#include "trtexec/trace.h"

namespace tercel::cli::trtexec {

/// Lines under the time and a severity: I goes to standard output, W and E to standard error.
void log(char severity, std::string_view lines);

/// The trace and the performance summary.
void report_times(const Trace& trace, const Flags& flags);

void report_outputs(const Engine& engine, std::span<const TensorView> outputs, const Flags& flags);
void report_layers(const Engine& engine, const Plan& plan, const Flags& flags);

/// The session must have run.
void report_profile(Session& session, bool on_gpu, const Flags& flags);

}  // namespace tercel::cli::trtexec
