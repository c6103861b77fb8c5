#pragma once

#include <functional>
#include <mutex>

#include "engine/recently_used.h"
#include "runtime/plan.h"

namespace tercel {

/// How a model runs on inputs of given types: one plan, once or slice by slice.
struct Program {
  TensorTypes inputs;
  std::shared_ptr<const Plan> plan;
  Index slices = 1;  ///< See BatchedGraph.
};

/// The programs that were asked for last. Any thread may call anything.
class ProgramCache {
 public:
  /// Only those who ask for the same types wait for `build`.
  Program obtain(const TensorTypes& inputs, const std::function<Program()>& build);

  /// The types of the last program that was given out, or none.
  TensorTypes latest() const;

 private:
  struct Slot {
    TensorTypes inputs;
    std::mutex building;
    std::optional<Program> program;
  };

  mutable std::mutex mutex_;  ///< Never held while compiling.
  RecentlyUsed<std::shared_ptr<Slot>> slots_{16};
  TensorTypes latest_;
};

}  // namespace tercel
