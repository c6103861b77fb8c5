#pragma once

#include "compiler/placement.h"
#include "runtime/plan.h"

namespace tercel {

/// Gives a view to every value that a kernel touches, and fills `plan.buffers`. Returns the jobs
/// that must run: aliases are gone, and copies stand wherever strides alone could not serve.
std::vector<Job> assign_views(Plan& plan, const std::vector<Job>& jobs);

}  // namespace tercel
