#pragma once

// The compiler at work, for `inspect --stage`.

#include <filesystem>
#include <string>

#include "inspect/inspection.h"

namespace tercel {

/// In the order of docs/architecture.md.
enum class CompilerStage : std::uint8_t { read, prepare, specialise, lower, fuse, plan };

CompilerStage parse_stage(std::string_view name);

/// The graph after `stage`, a line for each node, with the reasons for which a fusion or a kernel
/// passed over it. A plan has a line for each step, and its nodes below that.
std::string print_stage(const std::filesystem::path& path, const InspectOptions& options,
                        CompilerStage stage);

}  // namespace tercel
