#include "compiler/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <map>

#include "support/seeded_graph.h"

namespace tercel::test {
namespace {

/// The same rule, by comparing each buffer with all that were placed before it.
std::map<const Buffer*, Index> offsets_pair_by_pair(std::vector<Tenant> tenants) {
  std::ranges::stable_sort(tenants, std::greater<>(), &Tenant::size);
  std::multimap<Index, const Tenant*> placed;
  std::map<const Buffer*, Index> offsets;
  for (const Tenant& next : tenants) {
    Index offset = 0;
    for (const auto& [begin, other] : placed) {
      if (offset + next.size() <= begin) break;
      if (other->lifetime.overlaps(next.lifetime)) offset = std::max(offset, begin + other->size());
    }
    placed.emplace(offset, &next);
    offsets[next.buffer] = offset;
  }
  return offsets;
}

Lifetime random_lifetime(SeededGraph& random, Index lanes, Index longest) {
  Lifetime lifetime;
  const Index start = random.pick(0, 60);
  for (Index lane = 0; lane < lanes; ++lane) {
    const bool is_used_here = lane == start % lanes || random.pick(0, 2) == 0;
    lifetime.starts_after.push_back(std::max<Index>(-1, start - random.pick(1, lanes)));
    lifetime.last_use.push_back(is_used_here ? start + random.pick(0, longest) : -1);
  }
  lifetime.is_input = random.pick(0, 9) == 0;
  lifetime.is_output = random.pick(0, 9) == 0;
  if (lifetime.is_output) lifetime.last_use.assign(lanes, std::numeric_limits<Index>::max());
  return lifetime;
}

TEST(Arena, OffsetsAreThoseOfComparingEveryPair) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    SeededGraph random(seed);
    const Index lanes = random.pick(1, 4);
    const auto longest = random.pick<Index>({1, 6, 60});
    const auto largest = random.pick<Index>({256, 1000, 20'000});
    std::vector<Buffer> buffers(random.pick(0, 90));
    std::vector<Tenant> tenants;
    for (Buffer& buffer : buffers) {
      buffer.bytes = random.pick(0, largest);
      tenants.push_back({&buffer, random_lifetime(random, lanes, longest)});
    }

    const Index arena_bytes = lay_out_arena(tenants);
    const auto expected = offsets_pair_by_pair(tenants);
    Index end = 0;
    for (const Tenant& tenant : tenants) {
      ASSERT_EQ(tenant.buffer->arena_offset, expected.at(tenant.buffer)) << "seed " << seed;
      end = std::max(end, tenant.buffer->arena_offset + tenant.size());
    }
    ASSERT_EQ(arena_bytes, end) << "seed " << seed;
  }
}

}  // namespace
}  // namespace tercel::test
