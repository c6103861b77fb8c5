#pragma once

#include <memory>
#include <vector>

#include "base/mapped_file.h"
#include "runtime/backend.h"

namespace tercel {

/// A block of memory that views refer to.
struct Buffer {
  enum class Kind : std::uint8_t { arena, input, constant };

  Kind kind = Kind::arena;
  Index bytes = 0;
  Index arena_offset = 0;  ///< A multiple of 256. See also BackendTraits::copies_inputs.
  Tensor constant;         ///< Aligned, and already in the stored type and layout.
};

/// One kernel, or one node that the host runs or steers.
struct Step {
  std::vector<const Node*> nodes;
  std::unique_ptr<Kernel> kernel;  ///< Null for the host.

  /// Steps of one lane run in order. Running all steps in order is always right too.
  int lane = 0;
  std::vector<std::size_t> waits_for;  ///< Earlier steps, in other lanes.

  std::vector<std::shared_ptr<const Plan>> bodies;  ///< Of a branch or a loop: see ops/control.h.
};

/// Whether the reference computes it, or a step of its bodies. The host does not count as that
/// where it only steers, reshapes, or adds and drops spare rows.
bool is_on_reference(const Step& step);

/// Runs a host step on kernels after all, now that its inputs' shapes are known, or gives nothing.
/// It belongs to one session. The results are good until that runs the step again.
using LateRunner =
    std::function<std::optional<std::vector<Tensor>>(const Node&, const std::vector<Tensor>&)>;

/// A model compiled for one back end and one set of input shapes. Immutable and shared.
struct Plan {
  std::shared_ptr<Backend> backend;
  Graph graph;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  Index arena_bytes = 0;

  std::function<LateRunner()> create_late_runner;  ///< May be empty.

  /// Told, once by each session, when the reference has taken much of a run. May be empty.
  std::function<void()> on_slow_host;

  FileWatch files;  ///< Those that hold its weights.
};

}  // namespace tercel
