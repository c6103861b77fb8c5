#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "runtime/plan.h"
#include "support/seeded_graph.h"

namespace tercel::test {

/// How many seeds to try: `count`, or a quarter of them with TERCEL_TEST_FEWER_SEEDS, for emulators
/// and sanitizers, under which the reference is far slower.
unsigned seeds(unsigned count);

/// Expects the same type and, for every element, an error of at most `tolerance` times the larger
/// of its own size and the tensor's root mean square. NaN matches only NaN.
void expect_close(const Tensor& got, const Tensor& expected, double tolerance);

/// Compiles the graph as it stands, runs it twice over poisoned memory, and compares its outputs
/// with the interpreter's. No node may fall back to the host.
std::shared_ptr<const Plan> expect_matches_reference(const SeededGraph& builder,
                                                     const std::shared_ptr<Backend>& backend);

/// Runs each test on every kind of back end, skipping those that the machine lacks. Instantiate it
/// with TERCEL_ON_EVERY_BACKEND.
class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  std::shared_ptr<const Plan> check(const SeededGraph& builder) const {
    return expect_matches_reference(builder, backend);
  }

  std::shared_ptr<Backend> backend;
};

#define TERCEL_ON_EVERY_BACKEND(Suite)                                                    \
  INSTANTIATE_TEST_SUITE_P(On, Suite,                                                     \
                           testing::Values("cpu", "cuda_fp32", "cuda_fp16", "cuda_sm80"), \
                           [](const auto& named) { return named.param; })

}  // namespace tercel::test
