// Micro-kernels of single floats, over floats of every size.

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <vector>

#include "cpu/isa.h"
#include "ops/pointwise.h"
#include "ops/quantized.h"

namespace tercel::test {
namespace {

/// Evenly spread over all patterns of bits, and some more where functions have their seams.
std::vector<float> floats_of_every_size() {
  std::vector<float> values{0, -0.0F, HUGE_VALF, -HUGE_VALF, 1, 3.14159265F, 5999.9F, 6000};
  for (std::uint32_t i = 0; i < 20000; ++i) values.push_back(std::bit_cast<float>(i * 214747U));
  for (int i = -2000; i < 2000; ++i) values.push_back(static_cast<float>(i) / 64);
  return values;
}

TEST(CpuFunctions, AreGoodToAFewPartsInAMillion) {
  using enum UnaryKind;
  const std::vector<float> x = floats_of_every_size();
  std::vector<float> y(x.size());
  for (const UnaryKind kind : {log, softplus, sin, cos, atan}) {
    cpu::choose_instructions().floats->unary({kind}, {x.data()}, {y.data()}, {1, std::ssize(x)});
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double wanted = apply({kind}, x[i]);
      if (std::isnan(wanted) ? std::isnan(y[i]) : wanted == y[i]) continue;
      // The error of an exponential grows with its argument.
      const double tolerance = kind == softplus && x[i] < -8 ? 1e-5 : 1.5e-6;
      ASSERT_NEAR(y[i], wanted, tolerance * std::abs(wanted) + 2e-38)
          << to_string(Unary{kind}) << " of " << x[i];
    }
  }
}

TEST(CpuFunctions, LogSoftmaxKeepsATinyRestAndPassesOverMaskedScores) {
  const float x[][3] = {{40, 0, -HUGE_VALF}, {1, NAN, 2}, {1, HUGE_VALF, 2}};
  float y[3][3];
  cpu::choose_instructions().floats->log_softmax({{x[0], 3}, {y[0], 3}, 3, 3});
  EXPECT_NEAR(y[0][0] / std::exp(-40.0), -1, 1e-5);
  EXPECT_EQ(y[0][1], -40);
  EXPECT_EQ(y[0][2], -HUGE_VALF);
  for (int i = 3; i < 9; ++i) EXPECT_TRUE(std::isnan(y[i / 3][i % 3])) << i;
}

TEST(CpuFunctions, QuantisingRoundsTiesToEvenSteps) {
  const std::vector<float> x = floats_of_every_size();
  std::vector<std::uint8_t> bytes(x.size());
  for (const Grid grid : {Grid{0.25F, 0}, Grid{0.25F, 37}, Grid{0.3F, 255}}) {
    cpu::choose_instructions().floats->quantize(grid.scale, static_cast<float>(grid.zero),
                                                {x.data()}, {bytes.data()}, {1, std::ssize(x)});
    for (std::size_t i = 0; i < x.size(); ++i)
      ASSERT_EQ(bytes[i], nearest_byte(grid, x[i])) << x[i];
  }
}

}  // namespace
}  // namespace tercel::test
