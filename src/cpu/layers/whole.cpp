// Spreads one layer over the threads: by pixels if there are enough, and else by channels too.

#include <numeric>

#include "cpu/layers/stage.h"

namespace tercel::cpu {
namespace {

/// Less work than this is done sooner than another core can be told of it and fetch its data.
constexpr Index least_task_cycles = 8000;

class WholeLayer final : public CpuKernel {
 public:
  WholeLayer(const Target& target, const Node& node) : stage_(target, node, scratch_plan) {
    const Division& division = stage_.layer().division;
    units_ =
        stage_.images * ceil_div(stage_.height, division.strip_rows) * division.units_per_strip;
    const Index threads =
        std::clamp<Index>(units_ * division.unit_cost / least_task_cycles, 1, target.threads);
    blocks_ = ceil_div(units_, division.block_units);
    // With a block or two for each thread, they would all stream the same weights for few pixels.
    if (blocks_ < 2 * threads) {
      parts_ = std::min(threads / std::gcd(threads, blocks_), division.slices);
    }
    blocks_ = std::min(round_up(blocks_, threads / std::gcd(threads, parts_)), units_);
  }

  std::string name() const override { return stage_.layer().name(); }

  void run(const Frame& frame) const override {
    const Layer& layer = stage_.layer();
    const Source from = stage_.source(frame);
    const Destination to = stage_.destination(frame);
    frame.for_each(blocks_ * parts_, [&](Index task, Scratch scratch) {
      layer.compute(from, to, Range{0, units_}.part(task % blocks_, blocks_),
                    Range{0, layer.division.slices}.part(task / blocks_, parts_), scratch);
    });
  }

 private:
  Stage stage_;
  Index units_;
  Index blocks_;
  Index parts_ = 1;  ///< Of the channels.
};

}  // namespace

std::unique_ptr<CpuKernel> compile_whole(const Target& target, const Node& node) {
  return std::make_unique<WholeLayer>(target, node);
}

}  // namespace tercel::cpu
