#include <numbers>

#include "ops/indexed.h"
#include "ops/interpreter.h"
#include "ops/matmul.h"
#include "ops/pointwise.h"
#include "ops/views.h"
#include "passes/pipeline.h"
#include "support/reference_check.h"

namespace tercel::test {
namespace {

using enum BinaryKind;
using enum UnaryKind;

/// Fuses the graph, expects its results to stay the same, and returns how many nodes are left.
std::size_t fuse_and_count(SeededGraph& b) {
  const std::vector<Tensor> before = interpret(b.graph, b.inputs);
  fuse(b.graph);
  const std::vector<Tensor> after = interpret(b.graph, b.inputs);
  for (std::size_t i = 0; i < before.size(); ++i) expect_close(after[i], before[i], 1e-5);
  return b.graph.nodes().size();
}

UnaryKind fused_activation(SeededGraph& b, Value* result) {
  b.output(result);
  EXPECT_EQ(fuse_and_count(b), 1) << print_graph(b.graph);
  return b.graph.nodes().front().as<Conv>()->epilogue.activation.kind;
}

class Fuse : public testing::Test {
 protected:
  SeededGraph b;
  Value* image = b.input({2, 8, 5, 6}, 4);
  Value* x = b.conv(image, {.channels = 8, .kernel = {3, 3}});
};

TEST_F(Fuse, Silu) {
  EXPECT_EQ(fused_activation(b, b.binary(multiply, b.unary(x, {sigmoid}), x)), silu);
}

TEST_F(Fuse, Mish) {
  EXPECT_EQ(fused_activation(b, b.binary(multiply, x, b.unary(b.unary(x, {softplus}), {tanh}))),
            mish);
}

TEST_F(Fuse, HardSwishSpelledWithRelu6) {
  Value* gate = b.unary(b.unary(b.unary(x, {affine, 1, 3}), {clip, 0, 6}), {affine, 1 / 6.0F, 0});
  EXPECT_EQ(fused_activation(b, b.binary(multiply, x, gate)), hard_swish);
}

TEST_F(Fuse, GeluWithItsHalfOnEitherSide) {
  Value* error = b.unary(b.unary(x, {affine, 1 / std::numbers::sqrt2_v<float>, 0}), {erf});
  Value* halved = b.unary(x, {affine, 0.5F, 0});
  EXPECT_EQ(fused_activation(b, b.binary(multiply, halved, b.unary(error, {affine, 1, 1}))), gelu);
}

TEST_F(Fuse, ScaleAndResidualBehindATranspose) {
  Value* y = b.transpose(b.linear(b.transpose(x, {0, 2, 3, 1}), 8), {0, 3, 1, 2});
  b.output(b.binary(add, image, b.binary(multiply, b.constant({8, 1, 1}), y)));
  fuse_and_count(b);
  for (const Node& node : b.graph.nodes())
    EXPECT_FALSE(node.as<Pointwise>()) << print_graph(b.graph);
}

TEST_F(Fuse, ResidualBehindRearrangedRows) {
  Value* rows = b.reshape(b.transpose(b.input({2, 7, 12}), {1, 0, 2}), {14, 12});
  Value* y = b.transpose(b.reshape(b.linear(rows, 5), {7, 2, 5}), {1, 0, 2});
  b.output(b.binary(add, b.input({2, 7, 5}), y));
  fuse_and_count(b);
  EXPECT_TRUE(b.graph.nodes().back().as<Linear>()) << print_graph(b.graph);
}

TEST_F(Fuse, AxesMergedForATransposeAndSplitAgain) {
  Value* merged = b.reshape(b.input({7, 2, 12}), {7, 6, 4});
  b.output(b.reshape(b.transpose(merged, {1, 2, 0}), {2, 1, 3, 4, 7}));
  EXPECT_EQ(fuse_and_count(b), 2) << print_graph(b.graph);
}

TEST_F(Fuse, LargePatchesBecomeChannels) {
  b.output(b.conv(b.input({2, 3, 16, 18}), {.kernel = {8, 6},
                                            .strides = {8, 6},
                                            .pads = {0, 0, 0, 0},
                                            .epilogue = {.activation = relu}}));
  fuse_and_count(b);
  EXPECT_EQ(b.graph.nodes().back().input(weights_input)->shape(), (Shape{8, 144, 1, 1}));
}

TEST_F(Fuse, ScaleShiftResidualAndActivation) {
  Value* scaled =
      b.binary(add, b.constant({8, 1, 1}), b.binary(multiply, x, b.constant({8, 1, 1})));
  EXPECT_EQ(fused_activation(b, b.unary(b.binary(add, image, scaled), relu)), clip);
}

TEST_F(Fuse, ResidualAfterActivationTakesNoSecondActivation) {
  b.output(b.unary(b.binary(add, b.unary(x, {leaky_relu, 0.1F}), image), relu));
  EXPECT_EQ(fuse_and_count(b), 2);
}

TEST_F(Fuse, NotAConstantThatVariesAlongAnotherAxis) {
  b.output(b.binary(multiply, x, b.constant({6})));
  EXPECT_EQ(fuse_and_count(b), 2);
}

TEST_F(Fuse, NotAValueThatIsAlsoAnOutput) {
  b.output(x);
  b.output(b.unary(x, relu));
  EXPECT_EQ(fuse_and_count(b), 2);
}

TEST_F(Fuse, SiblingsThatAConcatJoinsBecomeOneLayer) {
  b.output(b.concat({b.conv(image, {.channels = 16, .kernel = {3, 3}}), x}, 1));
  EXPECT_EQ(fuse_and_count(b), 1);
}

TEST_F(Fuse, ALayerAndItsShortcutBecomeOneLayer) {
  Value* inner = b.conv(x, {.channels = 16, .kernel = {3, 3}});
  Value* sum = b.binary(add, b.conv(inner, {.channels = 20}), b.conv(x, {.channels = 20}));
  b.output(b.unary(sum, relu));
  fuse_and_count(b);
  EXPECT_EQ(b.graph.nodes().back().input(weights_input)->shape(), (Shape{20, 24, 1, 1}));
}

TEST_F(Fuse, AShortcutWithAStrideStaysALayer) {
  Value* inner = b.conv(x, {.channels = 16, .kernel = {3, 3}, .strides = {2, 2}});
  Value* shortcut = b.conv(x, {.channels = 20, .strides = {2, 2}});
  b.output(b.binary(add, b.conv(inner, {.channels = 20}), shortcut));
  EXPECT_EQ(fuse_and_count(b), 4);
}

TEST_F(Fuse, SiblingsThatAConcatPartsStayApart) {
  b.output(b.concat({b.conv(image, {.kernel = {3, 3}}), image, x}, 1));
  EXPECT_EQ(fuse_and_count(b), 3);
}

TEST_F(Fuse, GrowingConcatsNest) {
  Value* two = b.concat({image, x}, 1);
  b.output(b.concat({image, x, b.conv(two, {})}, 1));
  fuse_and_count(b);
  EXPECT_EQ(b.graph.nodes().back().input(0), two);
}

TEST_F(Fuse, ADecodeBecomesOneChainForEachSlice) {
  Value* y = b.unary(b.transpose(x, {0, 2, 3, 1}), {sigmoid});
  b.output(b.binary(subtract, b.constant({6, 2}), b.unary(b.slice(y, 3, 0, 2), {affine, 8, 0})));
  b.output(b.unary(b.slice(y, 3, 2, 6), {square}));
  EXPECT_EQ(fuse_and_count(b), 6);  // The layer, the transpose, two slices and two chains.
}

TEST_F(Fuse, LayerNormSpelledOut) {
  Value* centred = b.binary(subtract, x, b.along(x, AxisFunction::mean, 3));
  Value* variance = b.along(b.unary(centred, {square}), AxisFunction::mean, 3);
  Value* normed = b.binary(divide, centred, b.unary(b.unary(variance, {affine, 1, 0.1F}), {sqrt}));
  b.output(b.binary(add, b.binary(multiply, normed, b.constant({6})), b.constant({6})));
  EXPECT_EQ(fuse_and_count(b), 2);
}

TEST_F(Fuse, AttentionWithScalesAndAMask) {
  Value* keys = b.unary(b.transpose(image, {0, 1, 3, 2}), {affine, 0.3F, 0});
  Value* scores =
      b.binary(add, b.unary(b.add(MatMul(), {x, keys}), {affine, 0.5F, 0}), b.constant({5}));
  b.output(b.add(MatMul(), {b.along(scores, AxisFunction::softmax, 3), image}));
  fuse_and_count(b);
  EXPECT_FLOAT_EQ(b.graph.nodes().back().as<Attention>()->scale, 0.15F);
}

template <class Op>
Index count_of(const Graph& graph) {
  return std::ranges::count_if(graph.nodes(), [](const Node& node) { return node.as<Op>(); });
}

Value* attend(SeededGraph& b, const std::function<Value*(Value*)>& add_masks) {
  Value* scores = b.add(MatMul(), {b.input({6, 2, 4, 8}), b.input({6, 2, 8, 4})});
  Value* weights = b.along(b.reshape(add_masks(scores), {6, 2, 4, 4}), AxisFunction::softmax, 3);
  return b.add(MatMul(), {weights, b.input({6, 2, 4, 5})});
}

TEST_F(Fuse, AttentionWithAScaleForEachHead) {
  Value* scores = b.add(MatMul(), {b.input({3, 2, 6, 4}), b.input({3, 2, 4, 6})});
  scores = b.binary(add, b.binary(multiply, b.constant({2, 1, 1}), scores), b.constant({2, 6, 6}));
  b.output(b.add(MatMul(), {b.along(scores, AxisFunction::softmax, 3), b.input({3, 2, 6, 5})}));
  fuse_and_count(b);
  EXPECT_EQ(count_of<Attention>(b.graph), 1) << print_graph(b.graph);
}

TEST_F(Fuse, AnActivationBehindALargerPicture) {
  Value* phases = b.transpose(b.reshape(x, {2, 2, 2, 2, 5, 6}), {0, 1, 4, 2, 5, 3});
  b.output(b.unary(b.slice(b.reshape(phases, {2, 2, 10, 12}), 2, 1, 8), {leaky_relu, 0.1F}));
  fuse_and_count(b);
  EXPECT_EQ(count_of<Pointwise>(b.graph), 0) << print_graph(b.graph);
}

TEST_F(Fuse, AttentionWithABiasForHeadsAndAMaskForWindows) {
  b.output(attend(b, [&](Value* scores) {
    Value* biased = b.binary(add, b.constant({2, 4, 4}), scores);
    return b.binary(add, b.reshape(biased, {2, 3, 2, 4, 4}), b.constant({3, 1, 4, 4}));
  }));
  fuse_and_count(b);
  EXPECT_EQ(count_of<Attention>(b.graph), 1);
  EXPECT_EQ(count_of<Pointwise>(b.graph), 0) << print_graph(b.graph);
}

TEST_F(Fuse, AttentionWithMasksForTheRowsAndColumnsOfKeys) {
  b.output(attend(b, [&](Value* scores) {
    Value* by_rows = b.binary(add, b.reshape(scores, {12, 4, 2, 2}), b.input({12, 4, 2, 1}));
    return b.binary(add, by_rows, b.input({12, 4, 1, 2}));
  }));
  fuse_and_count(b);
  EXPECT_EQ(count_of<Attention>(b.graph), 1) << print_graph(b.graph);
}

TEST_F(Fuse, LearnedTermsForRowsAndColumnsAreNeverAddedUp) {
  const auto term = [&](const Shape& shape) {
    return b.reshape(b.linear(b.input({48, 3}), 2), shape);
  };
  b.output(attend(b, [&](Value* scores) {
    Value* bias = b.binary(add, term({12, 2, 2, 1, 2}), term({12, 2, 2, 2, 1}));
    return b.binary(add, scores, b.reshape(bias, {6, 2, 4, 4}));
  }));
  b.output(attend(b, [&](Value* scores) {
    Value* by_rows = b.binary(add, b.reshape(scores, {12, 4, 2, 2}), term({12, 4, 2, 1}));
    return b.binary(add, by_rows, term({12, 4, 1, 2}));
  }));
  fuse_and_count(b);
  EXPECT_EQ(count_of<Attention>(b.graph), 2);
  EXPECT_EQ(count_of<Pointwise>(b.graph), 0) << print_graph(b.graph);
}

TEST_F(Fuse, HeadsThatAreMergedSlicedAndPartedAgainStayViews) {
  Value* merged = b.reshape(b.transpose(b.input({2, 5, 3, 4, 8}), {2, 0, 3, 1, 4}), {3, 8, 5, 8});
  for (const Index part : {0, 2}) b.output(b.reshape(b.slice(merged, 0, part, 1), {2, 4, 5, 8}));
  fuse_and_count(b);
  for (const Node& node : b.graph.nodes())
    EXPECT_NE(node.output()->shape(), (Shape{3, 8, 5, 8})) << print_graph(b.graph);
}

TEST_F(Fuse, LongLinesOfAnyLengthAreFoldedInPieces) {
  using enum AxisFunction;
  for (const Index length : {16384, 16411}) {  // The second is prime.
    Value* lines = b.input({2, length});
    for (const AxisFunction function : {softmax, layer_norm, sum, mean, AxisFunction::max})
      b.output(b.along(lines, function, 1));
  }
  fuse_and_count(b);
  for (const Node& node : b.graph.nodes()) {
    if (const auto* op = node.as<AlongAxis>()) {
      EXPECT_LE(node.input(0)->shape()[op->axis], 256);
    }
  }
}

TEST_F(Fuse, LogSoftmaxIsSpelledOutUnlessItHasAKernel) {
  b.output(b.add(LogSoftmax(1), {b.unary(image, {round})}));
  b.output(b.along(b.input({2, 20000}), AxisFunction::softmax, 1));
  Graph for_cpu = b.graph.clone();
  fuse(for_cpu, Repertoire::wide);
  EXPECT_EQ(for_cpu.nodes().size(), 3) << print_graph(for_cpu);
  fuse_and_count(b);
  for (const Node& node : b.graph.nodes()) EXPECT_FALSE(node.as<LogSoftmax>());
}

TEST_F(Fuse, FewLargeFiltersAreSplitIntoRows) {
  b.output(b.conv(b.input({2, 16, 20, 21}), {.channels = 3,
                                             .kernel = {7, 8},
                                             .strides = {1, 2},
                                             .pads = {3, 1, 2, 4},
                                             .dilations = {2, 1},
                                             .epilogue = {Residual::before_activation, relu}}));
  fuse_and_count(b);
  EXPECT_EQ(count_of<Conv>(b.graph), 2);
}

TEST_F(Fuse, RolledWindowsAreGathered) {
  const auto roll = [&](Value* rows, Index axis) {
    return b.concat({b.slice(rows, axis, 1, 3), b.slice(rows, axis, 0, 1)}, axis);
  };
  const auto windows = [&](Value* rows, const Shape& shape) {
    return b.reshape(b.transpose(b.reshape(rows, {3, 2, 2, 2, 2, 8}), {0, 1, 3, 2, 4, 5}), shape);
  };
  Value* tokens = b.input({3, 4, 4, 8});
  Value* mixed = b.linear(windows(roll(roll(tokens, 1), 2), {12, 4, 8}), 8);
  Value* projected = b.linear(b.transpose(mixed, {1, 0, 2}), 8);
  b.output(b.binary(add, tokens, roll(roll(windows(projected, {3, 4, 4, 8}), 1), 2)));
  fuse_and_count(b);
  EXPECT_EQ(count_of<Gather>(b.graph), 2);
  EXPECT_EQ(count_of<Concat>(b.graph) + count_of<Pointwise>(b.graph), 0) << print_graph(b.graph);
}

}  // namespace
}  // namespace tercel::test
