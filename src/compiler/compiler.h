#pragma once

#include <functional>
#include <memory>

#include "runtime/plan.h"

namespace tercel {

struct CompileOptions {
  /// Gives every buffer memory of its own, so that each step's output can be read after a run.
  bool keep_values = false;

  /// Told how many of the steps have their kernels. Tuning makes that slow.
  std::function<void(std::size_t done, std::size_t total)> progress;
};

/// Places the nodes of an optimised graph on `backend` or the host, lays their values out, chooses
/// kernels and plans memory.
std::shared_ptr<const Plan> compile(Graph graph, std::shared_ptr<Backend> backend,
                                    const CompileOptions& options = {});

}  // namespace tercel
