#include "cuda/steps/edges.h"

#include <algorithm>

#include "cuda/steps/describe.h"

namespace tercel::cuda {
namespace {

/// Whether a tap of the outputs of one kind reads the input.
bool is_inside(const WindowAxis& axis, const Margins& margins, int kind, Index tap) {
  if (kind == margins.inner_begin) return true;
  const int output =
      kind < margins.inner_begin ? kind : margins.inner_end + kind - margins.inner_begin - 1;
  const Index position = output * axis.stride - axis.pad_begin + tap * axis.dilation;
  return position >= 0 && position < axis.input;
}

}  // namespace

Margins margins_of(const WindowAxis& axis) {
  const Index begin = std::min(ceil_div(axis.pad_begin, axis.stride), axis.output);
  const Index starts = axis.input + axis.pad_begin - (axis.kernel - 1) * axis.dilation;
  const Index end =
      std::clamp(ceil_div(std::max<Index>(starts, 0), axis.stride), begin, axis.output);
  return {narrow(begin), narrow(end), narrow(begin + 1 + axis.output - end)};
}

std::vector<int> sums_over_padding(const QuantizedProblem& problem) {
  const Index taps = problem.taps();
  const Index channels = problem.out_channels;
  const Index inputs = problem.in_channels / problem.groups;
  std::vector<int> by_tap(channels * taps);
  const std::int8_t* weight = problem.weights.values<std::int8_t>().data();
  for (Index line = 0; line < channels * inputs; ++line) {
    int* const to = &by_tap[line / inputs * taps];
    for (Index tap = 0; tap < taps; ++tap) to[tap] += *weight++;
  }

  const Margins rows = margins_of(problem.rows);
  const Margins columns = margins_of(problem.columns);
  std::vector<int> sums(rows.kinds * columns.kinds * channels);
  for (int kind = 0; kind < rows.kinds * columns.kinds; ++kind) {
    for (Index tap = 0; tap < taps; ++tap) {
      if (is_inside(problem.rows, rows, kind / columns.kinds, tap / problem.columns.kernel) &&
          is_inside(problem.columns, columns, kind % columns.kinds, tap % problem.columns.kernel)) {
        continue;
      }
      for (Index k = 0; k < channels; ++k) {
        sums[kind * channels + k] += problem.grids.input.zero * by_tap[k * taps + tap];
      }
    }
  }
  return sums;
}

}  // namespace tercel::cuda
