#pragma once

#include <vector>

#include "runtime/plan.h"

namespace tercel {

/// For each lane, the index of a step in it, or -1.
using LaneClock = std::vector<Index>;

/// Spreads independent steps over up to `lanes` lanes, setting each step's `lane` and `waits_for`.
/// Returns, for each step, the latest steps that are sure to have ended before it starts.
std::vector<LaneClock> schedule(std::vector<Step>& steps, int lanes);

}  // namespace tercel
