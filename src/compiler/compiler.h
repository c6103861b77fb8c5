#pragma once

#include <memory>

#include "runtime/plan.h"

namespace tercel {

struct CompileOptions {
  /// Gives every buffer memory of its own, so that each step's output can be read after a run.
  bool keep_values = false;

  /// Counts the steps that have their kernels, and then, where there is tuning, its rounds.
  ReportProgress progress;

  std::function<void(const Plan&)> on_slow_host;  ///< See Plan.
  std::function<LateRunner()> create_late_runner;
  FileWatch files;  ///< Each run fails if one of them has changed.
};

/// Places the nodes of an optimised graph on `backend` or the host, lays their values out, chooses
/// kernels and plans memory.
std::shared_ptr<const Plan> compile(Graph graph, std::shared_ptr<Backend> backend,
                                    const CompileOptions& options = {});

}  // namespace tercel
