#include "compiler/schedule.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

namespace tercel {
namespace {

using StepOfNode = std::unordered_map<const Node*, std::size_t>;

/// The earlier steps whose results `step` reads, looking through aliases. Latest first.
std::set<std::size_t, std::greater<>> producers_of(const Step& step, const StepOfNode& earlier) {
  std::set<std::size_t, std::greater<>> producers;
  std::vector<const Node*> pending = step.nodes;
  std::unordered_set<const Node*> seen(pending.begin(), pending.end());
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    for (const Value* input : node->inputs) {
      if (input == nullptr || input->producer == nullptr) continue;
      if (const auto found = earlier.find(input->producer); found != earlier.end()) {
        producers.insert(found->second);
      } else if (seen.insert(input->producer).second) {
        pending.push_back(input->producer);
      }
    }
  }
  return producers;
}

/// Best is the lane whose last step this one must follow anyway, the latest such; next an unused
/// lane; and last the lane that has been idle longest.
int choose_lane(const LaneClock& last_in_lane, const LaneClock& must_follow) {
  int best = -1;
  for (int lane = 0; lane < std::ssize(last_in_lane); ++lane) {
    if (last_in_lane[lane] != must_follow[lane]) continue;
    if (best < 0 || last_in_lane[lane] > last_in_lane[best]) best = lane;
  }
  if (best >= 0) return best;
  return static_cast<int>(std::ranges::min_element(last_in_lane) - last_in_lane.begin());
}

}  // namespace

std::vector<LaneClock> schedule(std::vector<Step>& steps, int lanes) {
  std::vector<LaneClock> ended;
  StepOfNode step_of;
  LaneClock last_in_lane(lanes, -1);
  LaneClock barrier(lanes, -1);  // A host step waits for all before it and holds up all after it.

  const auto follow = [&](LaneClock& clock, std::size_t earlier) {
    for (int lane = 0; lane < lanes; ++lane)
      clock[lane] = std::max(clock[lane], ended[earlier][lane]);
    clock[steps[earlier].lane] = std::max(clock[steps[earlier].lane], static_cast<Index>(earlier));
  };

  for (std::size_t index = 0; index < steps.size(); ++index) {
    Step& step = steps[index];
    const auto producers = producers_of(step, step_of);
    LaneClock needed = step.kernel ? barrier : last_in_lane;
    for (const std::size_t producer : producers) follow(needed, producer);
    step.lane = choose_lane(last_in_lane, needed);

    LaneClock clock = step.kernel ? barrier : last_in_lane;
    if (last_in_lane[step.lane] >= 0) follow(clock, last_in_lane[step.lane]);
    for (const std::size_t producer : producers) {
      if (clock[steps[producer].lane] >= static_cast<Index>(producer)) continue;
      step.waits_for.push_back(producer);
      follow(clock, producer);
    }
    ended.push_back(std::move(clock));
    last_in_lane[step.lane] = static_cast<Index>(index);
    if (!step.kernel) barrier = last_in_lane;
    for (const Node* node : step.nodes) step_of[node] = index;
  }
  return ended;
}

}  // namespace tercel
