#pragma once

#include <gtest/gtest.h>

#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "runtime/plan.h"
#include "support/seeded_graph.h"
#include "vulkan/capabilities.h"

namespace tercel::test {

/// How many seeds to try: `count`, or a quarter of them with TERCEL_TEST_FEWER_SEEDS, for emulators
/// and sanitizers, under which the reference is far slower.
unsigned seeds(unsigned count);

/// Expects the same type and, for every element, an error of at most `tolerance` times the larger
/// of its own size and the tensor's root mean square. NaN matches only NaN.
void expect_close(const Tensor& got, const Tensor& expected, double tolerance);

/// Compiles the graph as it stands, runs it twice over poisoned memory, and compares its outputs
/// with the interpreter's. No node may fall back to the host. Under test, a GPU takes other
/// variants of its kernels in each of the `compilations`.
std::shared_ptr<const Plan> expect_matches_reference(const SeededGraph& builder,
                                                     const std::shared_ptr<Backend>& backend,
                                                     int compilations = 1);

/// What Vulkan's tests run on, if there is any: a GPU, or else a software renderer.
std::optional<vulkan::Capabilities> first_vulkan_device();

/// Runs each test on every kind of back end, skipping those that the machine lacks. Instantiate it
/// with TERCEL_ON_EVERY_BACKEND.
class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  /// Whether to try the next of a test's cases. A software renderer takes so long to compile each
  /// that it tries only the first, unless TERCEL_TEST_EVERY_SEED is set.
  bool takes_next_case() { return cases_left_-- > 0; }

  /// Checks one of a test's cases, if it is to be tried.
  void check(const SeededGraph& builder) {
    if (takes_next_case()) checked_plan(builder);
  }

  std::shared_ptr<const Plan> checked_plan(const SeededGraph& builder) const {
    return expect_matches_reference(builder, backend, compilations_);
  }

  std::shared_ptr<Backend> backend;

 private:
  void set_up_vulkan();

  int compilations_ = 1;
  int cases_left_ = std::numeric_limits<int>::max();
};

#define TERCEL_ON_EVERY_BACKEND(Suite)                                                             \
  INSTANTIATE_TEST_SUITE_P(                                                                        \
      On, Suite,                                                                                   \
      testing::Values("cpu", "cuda_fp32", "cuda_tf32", "cuda_fp16", "cuda_sm80", "cuda_fp32_sm80", \
                      "vulkan_fp32", "vulkan_fp16", "vulkan_halves", "vulkan_floats"),             \
      [](const auto& named) { return named.param; })

}  // namespace tercel::test
