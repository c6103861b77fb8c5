#include "cuda/kernels/rank.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/text.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/steps.h"
#include "ops/indexed.h"

namespace tercel::cuda {
namespace {

/// The passes of one variant.
class Ranking {
 public:
  explicit Ranking(const Node& node) : node_(node) {
    const Rank& op = *node.as<Rank>();
    const LineWalk lines({node.input(0), node.output()}, op.axis);
    const auto length = static_cast<unsigned>(node.input(0)->shape()[op.axis]);
    next_ = {.walk = lines.walk(),
             .input = lines.strided(0),
             .output = lines.strided(1),
             .position_bits = static_cast<int>(std::bit_width(length - 1)),
             .largest = op.largest,
             .length = narrow(length)};
  }

  Index lines() const { return next_.walk.count; }

  /// Of a line, as the next pass would find it.
  Index length() const { return next_.length; }

  /// Adds a pass in which teams of `team` keep `count` keys of each part.
  Ranking& then(Entry<RankArguments> entry, Index count, Index part_length, int team) {
    const Index parts = ceil_div(length(), part_length);
    next_.parts = Divisor(parts);
    next_.part_length = narrow(part_length);
    next_.count = narrow(count);
    next_.team_shift = std::countr_zero(static_cast<unsigned>(team));
    if (!passes_.empty()) keys_ += lines() * length();
    const int threads = team > warp_size ? team : 128;
    passes_.push_back({entry, Geometry::covering(lines() * parts * team, threads), next_, keys_});
    next_.length = narrow(parts * count);
    return *this;
  }

  Variant named(std::string name) const {
    const auto launch = [&node = node_, passes = passes_](const Launcher& launcher) {
      const RankKey* from = nullptr;
      for (const Pass& pass : passes) {
        RankArguments arguments = pass.arguments;
        arguments.input.data = launcher.address(node.input(0));
        arguments.output.data = launcher.address(node.output());
        arguments.from = from;
        if (&pass != &passes.back())
          from = arguments.to = reinterpret_cast<RankKey*>(launcher.scratch) + pass.first_key;
        launcher.launch(pass.entry, pass.geometry, arguments);
      }
    };
    return {std::move(name), launch, keys_ * Index{sizeof(RankKey)}};
  }

 private:
  struct Pass {
    Entry<RankArguments> entry;
    Geometry geometry;
    RankArguments arguments;
    Index first_key;  ///< In the scratch space, of those that it leaves.
  };

  const Node& node_;
  RankArguments next_;
  std::vector<Pass> passes_;
  Index keys_ = 0;
};

void add_for_few(Variants& variants, const Ranking& start, Index count, const Gpu& gpu) {
  for (const int team : {1, 4, warp_size, 256, rank_threads}) {
    const Index each = ceil_div(start.length(), team);
    if ((each > 1024 && team < rank_threads) || (team > 1 && each < 2)) continue;
    variants.push_back(Ranking(start)
                           .then(take_best(), count, start.length(), team)
                           .named(text("best, teams of {}", team)));
  }
  if (start.length() < 4096 || start.lines() > gpu.multiprocessors) return;
  Ranking in_parts = start;
  in_parts.then(take_best(), count, 1024, 256);
  variants.push_back(
      in_parts.then(take_best(), count, in_parts.length(), 256).named("best, in parts"));
}

Variant sorting_all_kept(Ranking ranking, Index count) {
  if (ranking.length() > 2 * count)
    ranking.then(select_best(), count, ranking.length(), rank_threads);
  ranking.then(select_best(), rank_threads, rank_threads, rank_threads);
  const auto pieces = static_cast<unsigned>(ranking.length() / rank_threads);
  return ranking
      .then(count_better(), count, 1, std::min<int>(std::bit_floor(pieces), warp_size / 4))
      .named("top k, merged");
}

}  // namespace

Variants rank_variants(const Node& node, const Target& target) {
  constexpr Index most_taken_singly = 8;
  constexpr Index longest_counted = 128;
  const Index count = node.as<Rank>()->count;
  Ranking ranking(node);
  Variants variants;
  if (count <= most_taken_singly) add_for_few(variants, ranking, count, target.gpu);
  if (count == 1) return variants;
  if (ranking.length() <= longest_counted) {
    variants.push_back(ranking.then(count_better(), count, 1, 1).named("top k by counting"));
    return variants;
  }

  // With so many parts, the two passes have lines of one length. Each has more than `count`.
  const auto parts = static_cast<Index>(std::sqrt(ranking.length() / count));
  if (parts >= 4 && ranking.length() > 16 * rank_threads &&
      ranking.lines() < target.gpu.multiprocessors / 2) {
    ranking.then(select_best(), count, ceil_div(ranking.length(), parts), rank_threads);
  }
  variants.push_back(
      count > rank_threads
          ? sorting_all_kept(ranking, count)
          : ranking.then(select_best(), count, ranking.length(), rank_threads).named("top k"));
  return variants;
}

}  // namespace tercel::cuda
