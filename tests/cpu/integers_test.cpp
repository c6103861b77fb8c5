// The products of bytes that are exact only for some weights, at the edges of what they take.

#include "cpu/backend.h"
#include "cpu/isa.h"
#include "ops/quantized.h"
#include "support/reference_check.h"

namespace tercel::test {
namespace {

/// Checks the plain sums of a layer over the graph's one input, and gives its kernel's name.
std::string checked_integer_kernel(SeededGraph& b, Value* x, const Shape& filters,
                                   const auto& weights, std::optional<int> winograd_variant = {}) {
  QuantizedConv op;
  op.conv.window = {{filters[2], filters[3]}, {1, 1}, {}, Shape(4, filters[2] / 2)};
  op.grids.input = {1, 0};
  op.filter_scales.assign(filters[0], 1);
  b.output(b.add(op, {x, b.graph.add_constant("weights", Tensor::from(filters, weights))}));
  const auto backend =
      cpu::create_backend(2, std::make_shared<KernelCache>(),
                          {.matrix_unit = cpu::MatrixUnit(), .winograd_variant = winograd_variant});
  for (const auto plan = expect_matches_reference(b, backend); const Step& step : plan->steps) {
    if (step.nodes.front()->as<QuantizedConv>()) return step.kernel->name();
  }
  return "";
}

TEST(CpuIntegers, PairsThatWouldSaturateAreAddedApart) {
  const cpu::ByteDot* saturating = cpu::choose_instructions().dots.saturating;
  if (saturating == nullptr) GTEST_SKIP() << "the processor's product of bytes is exact";
  constexpr std::int8_t edges[][2] = {{127, 127}, {-128, -128}, {127, 2},   {-1, -128},
                                      {127, 1},   {-64, -64},   {127, -128}};
  for (unsigned seed = 0; seed < seeds(8); ++seed) {
    SeededGraph b(seed);
    const Shape filters{b.pick(17, 40), b.pick(190, 199), 1 + seed % 2, 1};
    const Index taps = filters[2];
    Value* x = b.input({1, filters[1], 3, b.pick(1, 5)}, 1, DType::u8);
    for (std::uint8_t& byte : b.inputs[0].mutable_values<std::uint8_t>()) byte |= 0xf8;
    auto weights = b.random_tensor(filters, 20).cast(DType::i8).to_vector<std::int8_t>();
    for (const auto& [even, odd] : edges) {
      const Index channel =
          b.pick(0, filters[0] - 1) * filters[1] + 2 * b.pick(0, filters[1] / 2 - 1);
      const Index at = channel * taps + b.pick(0, taps - 1);
      weights[at] = even;
      weights[at + taps] = odd;
    }
    EXPECT_EQ(checked_integer_kernel(b, x, filters, weights),
              text("integers ({})", saturating->name));
  }
}

TEST(CpuIntegers, WinogradTakesOnlySumsThatItKeepsExact) {
  const bool multiplies_shorts = cpu::choose_instructions().dots.shorts != nullptr;
  for (const Index depth : {227, 228}) {  // 227 x 9 x 128 x 128 is just below 2^25.
    for (const bool alternates : {false, true}) {
      SeededGraph b;
      Value* x = b.input({1, depth, 7, 8}, 1, DType::u8);
      // A checkerboard makes the transformed inputs large, and a plain image the sums.
      for (Index i = 0; std::uint8_t& byte : b.inputs[0].mutable_values<std::uint8_t>()) {
        byte = alternates && (i / 8 + i % 8) % 2 == 0 ? 255 : 0;
        i = (i + 1) % 56;
      }
      std::vector<std::int8_t> weights(9 * depth, -128);
      weights.resize(2 * weights.size(), 127);
      EXPECT_EQ(checked_integer_kernel(b, x, {2, depth, 3, 3}, weights, 0).ends_with("F(4,3))"),
                multiplies_shorts && depth == 227);
    }
  }
}

TEST(CpuIntegers, WinogradOfAnySize) {
  for (unsigned seed = 0; seed < seeds(12); ++seed) {
    SeededGraph b(seed);
    const Shape filters{b.pick(1, 90), b.pick(16, 45), 3, 3};
    Value* x = b.input({b.pick(1, 2), filters[1], b.pick(7, 30), b.pick(7, 34)}, 1, DType::u8);
    const auto weights = b.random_tensor(filters, 127).cast(DType::i8).to_vector<std::int8_t>();
    EXPECT_EQ(checked_integer_kernel(b, x, filters, weights, 0).ends_with("F(4,3))"),
              cpu::choose_instructions().dots.shorts != nullptr);
  }
}

TEST(CpuIntegers, WeightsOfNineBits) {
  for (unsigned seed = 0; seed < seeds(24); ++seed) {
    SeededGraph b(seed);
    const Index side = 1 + seed % 2 * 2;
    const Shape filters{b.pick(1, 70), b.pick(1, 70), side, side};
    Value* x = b.input({1, filters[1], 7, b.pick(7, 9)}, 1, DType::u8);
    for (std::uint8_t& byte : b.inputs[0].mutable_values<std::uint8_t>()) byte |= 0xf0;
    // Winograd's transform of a filter that is all 228 no longer fits 16 bits.
    const auto edge = b.pick<std::int16_t>({128, -129, 227, 228, -228, 254, 255, -255});
    auto weights = b.random_tensor(filters, b.pick({20.0F, 20.0F, 220.0F}))
                       .cast(DType::i16)
                       .to_vector<std::int16_t>();
    std::fill_n(weights.begin(), std::min(2 * side * side, std::ssize(weights)), edge);
    checked_integer_kernel(b, x, filters, weights);
  }
}

TEST(CpuIntegers, GridsThatAreFoundWhileRunning) {
  for (unsigned seed = 0; seed < seeds(30); ++seed) {
    SeededGraph b(seed);
    const Index grids = b.pick(1, 3);
    const auto side = b.pick<Index>({1, 3});
    const Shape filters{b.pick(1, 70), b.pick<Index>({3, 16, 37}), side, side};
    Value* x = b.input({grids * b.pick(1, 2), filters[1], b.pick(1, 9), 8}, 1, DType::u8);
    Value* scales = b.input({grids});
    Value* zeros = b.input({grids});
    for (float& zero : b.inputs[2].mutable_values<float>()) zero = b.pick({0.0F, 7.0F, 255.0F});
    QuantizedConv op;
    op.conv.window = {{side, side}, Shape(2, b.pick(1, 2)), {}, Shape(4, side / 2)};
    op.conv.epilogue.activation = b.pick<Unary>({{}, {UnaryKind::silu}, {UnaryKind::tanh}});
    op.grids.input = {1, 0};
    op.filter_scales.assign(filters[0], 1e-5F);
    Value* weights = b.graph.add_constant("weights", b.random_tensor(filters, 127).cast(DType::i8));
    b.output(b.add(op, {x, weights, b.constant({filters[0]}), nullptr, scales, zeros}));
    expect_matches_reference(b, cpu::create_backend(2, std::make_shared<KernelCache>()));
  }
}

}  // namespace
}  // namespace tercel::test
