#pragma once

#include <optional>

#include "runtime/conv_problem.h"

namespace tercel::cpu {

struct WinogradChoice {
  int variant;  ///< An index into `winograd_variants`.
  Index block_tiles;
};

/// The variant that a model of the core expects to be fastest, or nothing if direct convolution is.
/// Nothing is timed and threads are not counted, so one machine always gives one result.
std::optional<WinogradChoice> choose_winograd(const ConvProblem& problem, Index lanes);

}  // namespace tercel::cpu
