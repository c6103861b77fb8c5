#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cuda/constants.h"
#include "cuda/launcher.h"
#include "runtime/backend.h"

namespace tercel::cuda {

/// One way to run a step.
struct Variant {
  std::string name;
  std::function<void(const Launcher&)> launch;
  Index scratch_bytes = 0;   ///< The step's own, and zeros before its first launch.
  bool checks_data = false;  ///< It may report a Fault.
};

/// The likeliest to be fastest come first.
using Variants = std::vector<Variant>;

/// What steps are compiled for.
struct Target {
  Gpu gpu;
  DType dtype = DType::f16;
  bool use_hopper = false;
  ConstantStore constants;
};

/// The tuner settles `chosen` and `starts_early` before the plan is shared.
class Kernel final : public tercel::Kernel {
 public:
  explicit Kernel(Variants candidates) : variants(std::move(candidates)) {}

  std::string name() const override { return variants[chosen].name; }

  Variants variants;
  std::size_t chosen = 0;
  bool starts_early = true;
};

}  // namespace tercel::cuda
