#include <algorithm>

#include "compiler/schedule.h"
#include "support/reference_check.h"

namespace tercel::test {
namespace {

class Compiler : public BackendTest {
 protected:
  /// How many copies the compiled plan needs. CUDA's layers on floats need one more, which brings
  /// the picture's channels together.
  Index copies(const SeededGraph& builder) const {
    const bool copies_picture =
        GetParam().starts_with("cuda") && backend->traits().dtype == DType::f32;
    const auto is_copy = [](const Step& step) {
      return step.nodes.front()->source.op_type == "Copy";
    };
    return std::ranges::count_if(checked_plan(builder)->steps, is_copy) - (copies_picture ? 1 : 0);
  }

  SeededGraph b;
  Value* x = b.conv(b.input({2, 3, 6, 5}), {.channels = 16, .kernel = {3, 3}});
};
TERCEL_ON_EVERY_BACKEND(Compiler);

TEST_P(Compiler, SlicesAndConcatsOfChannelsCostNothing) {
  Value* branch = b.conv(b.slice(x, 1, 8, 8), {});
  Value* inner = b.concat({x, branch}, 1);
  b.output(b.unary(b.conv(b.concat({b.conv(inner, {}), inner}, 1), {}), {UnaryKind::exp}));
  EXPECT_EQ(copies(b), 0);
}

TEST_P(Compiler, PointwiseWritesThroughViewsIntoTheOutput) {
  Value* rows = b.transpose(b.reshape(x, {2, 2, 8, 6, 5}), {0, 1, 3, 4, 2});
  Value* decoded = b.concat(
      {b.unary(b.slice(rows, 4, 0, 2), {UnaryKind::exp}), b.unary(b.slice(rows, 4, 2, 6), relu)},
      4);
  b.output(b.concat({b.reshape(decoded, {2, 60, 8}), b.unary(b.input({2, 3, 8}), relu)}, 1));
  EXPECT_EQ(copies(b), 0);
}

TEST_P(Compiler, AChannelShuffleIsOneCopy) {
  Value* mixed = b.transpose(b.reshape(x, {2, 2, 8, 6, 5}), {0, 2, 1, 3, 4});
  b.output(b.unary(b.conv(b.slice(b.reshape(mixed, {2, 16, 6, 5}), 1, 8, 8), {}), relu));
  EXPECT_EQ(copies(b), 1);
}

TEST_P(Compiler, AValueMayBeJoinedTwiceAndBeSeveralOutputs) {
  b.output(b.concat({x, x, b.constant({2, 1, 6, 5})}, 1));
  b.output(x);
  b.output(x);
  b.output(b.graph.inputs()[0]);
  b.output(b.constant({3}));
  check(b);
}

TEST_P(Compiler, ALongChainReusesItsMemory) {
  for (int i = 0; i < 20; ++i) x = b.along(x, AxisFunction::layer_norm, 1);
  b.output(x);
  EXPECT_LE(checked_plan(b)->arena_bytes, 3 * x->size() * size_of(DType::f32));
}

TEST_P(Compiler, RandomViewsAndBranchesMatchTheReference) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    SeededGraph g(seed);
    std::vector<Value*> values = {g.input({g.pick(1, 2), 8, 4, 6})};
    for (int i = 0; i < 12; ++i) {
      Value* v = values[g.pick(std::max<Index>(0, i - 3), i)];
      const Shape& s = v->shape();
      const Index axis = g.pick(0, 3);
      switch (g.pick(0, 7)) {
        case 0:
          v = g.transpose(v, g.pick<Shape>({{0, 2, 3, 1}, {0, 3, 1, 2}, {1, 0, 3, 2}}));
          break;
        case 1:
          v = g.reshape(v, g.pick<Shape>({{s[0], s[3], s[1], s[2]}, {1, s[1], s[0] * s[2], s[3]}}));
          break;
        case 2: v = g.slice(v, axis, s[axis] / 2, s[axis] - s[axis] / 2); break;
        case 3: v = g.concat({g.unary(v, relu), v}, axis); break;
        case 4: v = g.concat({g.conv(v, {}), g.conv(v, {.channels = g.pick(1, 9)})}, 1); break;
        case 5: v = g.binary(BinaryKind::add, v, g.along(v, AxisFunction::mean, axis)); break;
        case 6: v = g.linear(v, g.pick(1, 9)); break;
        default: v = g.pool(v, PoolKind::max, {.kernel = {3, 3}, .pads = {1, 1, 1, 1}});
      }
      values.push_back(v);
    }
    for (Value* value : values) {
      if (!value->is_used() || g.pick(0, 9) == 0) g.output(value);
    }
    check(g);
  }
}

TEST(Schedule, BranchesTakeLanesOfTheirOwnAndJoin) {
  struct Idle : Kernel {
    std::string name() const override { return "idle"; }
  };
  SeededGraph b;
  Value* root = b.unary(b.input({4}), relu);
  Value* left = b.unary(root, relu);
  Value* right = b.unary(root, relu);
  std::vector<Step> steps;
  for (const Value* value : {root, left, right, b.binary(BinaryKind::add, left, right)}) {
    steps.push_back({{value->producer}, std::make_unique<Idle>()});
  }
  const std::vector<LaneClock> ended = schedule(steps, 2);
  EXPECT_EQ(steps[2].lane, 1);
  EXPECT_EQ(steps[2].waits_for, std::vector<std::size_t>{0});
  EXPECT_EQ(ended[2], (LaneClock{0, -1}));
  EXPECT_EQ(ended[3], (LaneClock{1, 2}));
}

}  // namespace
}  // namespace tercel::test
