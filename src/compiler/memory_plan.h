#pragma once

#include "compiler/schedule.h"

namespace tercel {

/// Gives each arena buffer its offset, and sets `plan.arena_bytes`. Two buffers share memory only
/// if every use of one has ended, by `ended` (see `schedule`), before any use of the other starts.
void plan_memory(Plan& plan, const std::vector<LaneClock>& ended, bool share);

}  // namespace tercel
