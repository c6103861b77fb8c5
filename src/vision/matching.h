#pragma once

#include <span>
#include <vector>

namespace tercel {

/// Pairs rows with columns so that the sum of their gains is greatest. `gains` is row-major, and a
/// gain that is not positive forbids its pair. Gives each row's column, or -1.
std::vector<int> best_matching(std::span<const float> gains, int rows, int columns);

}  // namespace tercel
