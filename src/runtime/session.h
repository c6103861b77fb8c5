#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/plan.h"

namespace tercel {

/// Runs one plan, for one thread at a time. A run allocates nothing unless the plan has steps for
/// the host.
class Session {
 public:
  explicit Session(std::shared_ptr<const Plan> plan);

  const Plan& plan() const { return *plan_; }
  Executor& executor() { return *executor_; }

  /// The three stages of a run, apart so that they can be timed. `inputs` have the types of the
  /// graph's inputs, in their order, and stay unchanged until the outputs are fetched.
  void set_inputs(std::span<const TensorView> inputs);
  void compute();

  /// The graph's outputs, good until the next run. Those that the host computed are in host memory
  /// whatever `memory` asks for.
  const std::vector<TensorView>& fetch_outputs(Memory memory = Memory::host);

  /// After a run: seconds for each step of the plan, the mean of `repeats`.
  std::vector<double> profile(int repeats);

  /// After a run: a copy of a value, in its own type. Values other than outputs are whole only in
  /// a plan compiled to keep them. What the host holds is not copied, and good until the next run.
  Tensor read(const Value& value);

 private:
  void run_on_host(const Step& step);
  std::vector<Tensor> results_of(const Step& step);
  std::vector<Tensor> run_bodies(const Step& step);

  /// A dense value where it lies, for a body to read.
  TensorView lend(const Value& value);

  std::shared_ptr<const Plan> plan_;
  std::unique_ptr<Executor> executor_;
  std::unordered_map<const Value*, Tensor> host_values_;
  std::unordered_map<const Plan*, std::unique_ptr<Session>> bodies_;
  std::unordered_map<const Step*, std::vector<Tensor>> rooms_;  ///< For what loops append.
  std::vector<TensorView> outputs_;
  LateRunner late_runner_;
  double reference_seconds_ = 0;  ///< In this run.
  bool has_reported_host_ = false;
};

}  // namespace tercel
