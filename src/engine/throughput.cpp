#include "engine/throughput.h"

#include <deque>
#include <future>

#include "base/stopwatch.h"

namespace tercel {

double runs_per_second(const Program& program, std::span<const TensorView> inputs, int contexts,
                       double duration) {
  std::deque<Runner> runners;
  for (int i = 0; i < contexts; ++i) runners.emplace_back(program).run(inputs, Memory::host);

  const Stopwatch watch;
  const auto count_runs = [&](Runner* runner) {
    double runs = 0;
    for (; runs == 0 || watch.seconds() < duration; ++runs) runner->run(inputs, Memory::host);
    return runs;
  };
  std::deque<std::future<double>> counts;
  for (Runner& runner : runners)
    counts.push_back(std::async(std::launch::async, count_runs, &runner));
  double total = 0;
  for (std::future<double>& count : counts) total += count.get();
  return total / watch.seconds();
}

}  // namespace tercel
