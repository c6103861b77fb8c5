#pragma once

#include "engine/runner.h"
#include "trtexec/flags.h"

namespace tercel::cli::trtexec {

/// Milliseconds since the first query began, by the host's clock.
struct Interval {
  double start = 0;
  double end = 0;

  double length() const { return end - start; }
};

/// One run of one batch.
struct Query {
  Interval upload;
  Interval enqueue;
  Interval compute;
  Interval download;

  double latency() const { return upload.length() + compute.length() + download.length(); }
};

struct Trace {
  std::size_t warm_up_queries = 0;
  std::vector<Query> queries;  ///< The timed ones, by their start. Never empty.
};

Trace run_queries(const Program& program, std::span<const TensorView> inputs, bool on_gpu,
                  const Schedule& schedule);

}  // namespace tercel::cli::trtexec
