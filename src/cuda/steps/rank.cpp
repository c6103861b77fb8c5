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
    next_.arguments = {.walk = lines.walk(),
                       .input = lines.strided(0),
                       .output = lines.strided(1),
                       .position_bits = static_cast<int>(std::bit_width(length - 1)),
                       .largest = op.largest,
                       .length = narrow(length)};
  }

  Index lines() const { return next_.arguments.walk.count; }

  /// Of a line, as the next pass would find it.
  Index length() const { return next_.arguments.length; }

  /// How many parts the last pass had.
  Index pieces() const { return passes_.back().arguments.parts.value(); }

  /// Adds a pass in which teams of `team` keep `count` keys of each part.
  Ranking& then(Entry<RankArguments> entry, Index count, Index part_length, int team) {
    const Index parts = add_pass(entry, count, part_length, team).arguments.parts.value();
    const Index last_part = length() - (parts - 1) * part_length;
    leave(parts * count, (parts - 1) * count + std::min(count, last_part));
    return *this;
  }

  /// Adds a pass that joins `ways` of the sorted pieces that the last one left.
  Ranking& then_merge(Index count, Index ways) {
    const int piece_length = passes_.back().arguments.count;
    const Index part_length = std::min(ways * piece_length, length());
    then(merge_pieces(), std::min(count, part_length), part_length, 1);
    Pass& pass = passes_.back();
    pass.arguments.piece_length = piece_length;
    pass.arguments.chunks = Divisor(ceil_div(part_length, warp_size));
    const Index warps = ceil_div(ways, ceil_div(ways, 16));
    pass.geometry = {dim3(lines() * pieces() * pass.arguments.chunks.value()),
                     narrow(warps * warp_size)};
    return *this;
  }

  /// Adds two passes that leave few keys but the best `count`, unless those lie in a row.
  Ranking& then_sift(Index count, const Gpu& gpu) {
    const Pass whole = next_;
    const Index stretch =
        ceil_div(length(), 4 * count <= rank_threads ? rank_threads : most_leaders);
    then(take_best(1), 1, stretch, warp_size);
    const Pass leaders = std::exchange(next_, whole);

    const Index most_passing = (count + spare_leaders(narrow(count))) * stretch;
    const Index parts = ceil_div(gpu.multiprocessors, lines());
    Pass& pass = add_pass(sift(), most_passing, round_up(ceil_div(length(), parts), rank_threads),
                          rank_threads);
    pass.leaders = leaders.from;
    pass.arguments.leader_count = leaders.arguments.length;
    pass.arguments.leaders_wanted = narrow(count);
    pass.tallies = reserve(1);
    leave(most_passing, most_passing);
    next_.tallies = pass.tallies;
    return *this;
  }

  Variant named(std::string name) const {
    std::vector<Pass> passes = passes_;
    const Index keys = std::exchange(passes.back().to, nowhere);
    const auto launch = [&node = node_, passes](const Launcher& launcher) {
      const auto at = [&](Index key) {
        return key == nowhere ? nullptr : reinterpret_cast<RankKey*>(launcher.scratch) + key;
      };
      for (const Pass& pass : passes) {
        RankArguments arguments = pass.arguments;
        arguments.input.data = launcher.address(node.input(0));
        arguments.output.data = launcher.address(node.output());
        arguments.from = at(pass.from);
        arguments.to = at(pass.to);
        arguments.leaders = at(pass.leaders);
        arguments.tallies = reinterpret_cast<int*>(at(pass.tallies));
        launcher.launch(pass.entry, pass.geometry, arguments);
      }
    };
    return {std::move(name), launch, keys * Index{sizeof(RankKey)}};
  }

 private:
  static constexpr Index nowhere = -1;

  struct Pass {
    Entry<RankArguments> entry = nullptr;
    Geometry geometry;
    RankArguments arguments;

    // Places in the scratch space, in keys.
    Index from = nowhere;
    Index to = nowhere;
    Index leaders = nowhere;
    Index tallies = nowhere;
  };

  Pass& add_pass(Entry<RankArguments> entry, Index count, Index part_length, int team) {
    const Index parts = ceil_div(length(), part_length);
    const int threads = team > warp_size ? team : 128;
    Pass& pass = passes_.emplace_back(next_);
    pass.entry = entry;
    pass.geometry = Geometry::covering(lines() * parts * team, threads);
    pass.arguments.parts = Divisor(parts);
    pass.arguments.part_length = narrow(part_length);
    pass.arguments.count = narrow(count);
    pass.arguments.team_shift = std::countr_zero(static_cast<unsigned>(team));
    return pass;
  }

  Index reserve(Index keys_of_line) { return std::exchange(keys_, keys_ + lines() * keys_of_line); }

  /// Has the last pass hand `length` keys of each line to the next.
  void leave(Index stride, Index length) {
    next_.from = passes_.back().to = reserve(stride);
    next_.arguments.from_stride = narrow(stride);
    next_.arguments.length = narrow(length);
  }

  const Node& node_;
  Pass next_;
  std::vector<Pass> passes_;
  Index keys_ = 0;
};

void add_for_few(Variants& variants, const Ranking& start, Index count, const Gpu& gpu) {
  const auto entry = take_best(narrow(count));
  for (const int team : {1, 4, warp_size, 256, rank_threads}) {
    const Index each = ceil_div(start.length(), team);
    if ((each > 1024 && team < rank_threads) || (team > 1 && each < 2)) continue;
    variants.push_back(Ranking(start)
                           .then(entry, count, start.length(), team)
                           .named(text("best, teams of {}", team)));
  }
  if (start.length() < 4096 || start.lines() > gpu.multiprocessors) return;
  Ranking in_parts = start;
  in_parts.then(entry, count, 1024, 256);
  variants.push_back(in_parts.then(entry, count, in_parts.length(), 256).named("best, in parts"));
}

/// Sorts short pieces, and merges them in each number of passes that might be the fastest.
void add_merging(Variants& variants, const Ranking& start, Index count) {
  constexpr int piece_length = 256;
  constexpr Index most_ways = 96;
  constexpr Index fewest_ways = 5;
  Ranking sorted = start;
  sorted.then(sort_parts(), std::min<Index>(count, piece_length), piece_length, piece_length);
  for (int passes = 1;; ++passes) {
    const auto ways = static_cast<Index>(std::ceil(std::pow(sorted.pieces(), 1.0 / passes)));
    if (passes > 1 && ways < fewest_ways) return;
    if (ways > most_ways) continue;
    Ranking merged = sorted;
    while (merged.pieces() > 1) merged.then_merge(count, std::min(ways, merged.pieces()));
    variants.push_back(merged.named(text("top k, merged by {}", ways)));
  }
}

}  // namespace

Variants rank_variants(const Node& node, const Target& target) {
  constexpr Index most_taken_singly = 8;
  constexpr Index longest_counted = 128;
  constexpr Index shortest_sifted = 64 * rank_threads;
  constexpr Index most_merged = 1 << 19;  ///< Keys in all, unless there is no other way.
  const Index count = node.as<Rank>()->count;
  Ranking ranking(node);
  Variants variants;
  if (count <= most_taken_singly) add_for_few(variants, ranking, count, target.gpu);
  if (count == 1) return variants;
  if (ranking.length() <= longest_counted) {
    variants.push_back(ranking.then(count_better(), count, 1, 1).named("top k by counting"));
    return variants;
  }

  // Its tallies must stay zeros between runs, so no other variant may share its scratch space.
  const bool has_few_lines = ranking.lines() < target.gpu.multiprocessors / 2;
  if (variants.empty() && has_few_lines && ranking.length() >= shortest_sifted &&
      count <= rank_threads) {
    ranking.then_sift(count, target.gpu);
    return {ranking.then(select_best(), count, ranking.length(), rank_threads).named("sifted")};
  }

  const bool is_merged_whole = ranking.lines() * ranking.length() <= most_merged;
  if (is_merged_whole) add_merging(variants, ranking, count);
  // With so many parts, the two passes have lines of one length. Each has more than `count`.
  const auto parts = static_cast<Index>(std::sqrt(ranking.length() / count));
  if (parts >= 4 && ranking.length() > 16 * rank_threads && has_few_lines)
    ranking.then(select_best(), count, ceil_div(ranking.length(), parts), rank_threads);
  if (count <= rank_threads) {
    variants.push_back(
        ranking.then(select_best(), count, ranking.length(), rank_threads).named("top k"));
  } else if (!is_merged_whole) {
    if (ranking.length() > 2 * count)
      ranking.then(select_best(), count, ranking.length(), rank_threads);
    add_merging(variants, ranking, count);
  }
  return variants;
}

}  // namespace tercel::cuda
