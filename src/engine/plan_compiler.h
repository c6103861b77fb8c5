#pragma once

#include <mutex>

#include "engine/device.h"
#include "engine/late_plans.h"
#include "engine/notes.h"
#include "engine/prepared_model.h"
#include "engine/user_cache.h"
#include "runtime/plan.h"

namespace tercel {

/// Turns the lowered graphs of one model into plans for one device, and keeps what the back end has
/// worked out in the user's cache. Any thread may call anything.
class PlanCompiler {
 public:
  /// `model` outlives it.
  PlanCompiler(const PreparedModel& model, const Options& options, std::shared_ptr<Notes> notes);

  const Device& device() const { return device_; }
  std::string device_name() const;

  /// How long the device took to start, which no model can make shorter.
  double device_start_seconds() const { return device_start_seconds_; }

  /// One at a time, while plans that exist go on running.
  std::shared_ptr<const Plan> compile(Graph graph);

  /// Tuned choices and packed weights, for an engine file.
  KernelCache::Entries entries() const { return kernels_->entries(); }

 private:
  /// Shared with plans, which compile some of their nodes late and may outlive this.
  struct Backends {
    std::shared_ptr<Backend> own;
    std::shared_ptr<Backend> host;  ///< The CPU's. Beside a GPU it is made when it is first needed.
    std::recursive_mutex mutex;     ///< Callbacks may compile too.
  };

  CompileLate late_compiler() const;
  Precision choose_precision(const Options& options) const;

  const PreparedModel& model_;
  std::shared_ptr<Notes> notes_;
  bool is_strict_;
  int threads_;
  ReportProgress progress_;
  Device device_;
  double device_start_seconds_ = 0;
  FileWatch files_;  ///< The model's, and the user's cache.
  std::optional<UserCache> user_cache_;
  std::shared_ptr<KernelCache> kernels_;
  std::shared_ptr<Backends> backends_ = std::make_shared<Backends>();
  std::size_t entries_in_user_cache_ = 0;  ///< Guarded like the back ends.
};

}  // namespace tercel
