#pragma once

#include <filesystem>
#include <optional>

namespace tercel {

/// How many threads this process can keep busy: the physical cores in its affinity mask, or its
/// container's quota if that is less. At least 1.
int available_cores();

/// The tightest CPU quota on the process's control group and those above it, in whole cores.
/// `root` is where /proc and /sys are found.
std::optional<int> quota_in_cores(const std::filesystem::path& root = "/");

}  // namespace tercel
