// FP32 on the tensor cores must be as exact as FP32, over all of its range.

#include <cmath>

#include "compiler/compiler.h"
#include "cuda/backend.h"
#include "ops/interpreter.h"
#include "ops/matmul.h"
#include "runtime/session.h"
#include "support/reference_check.h"

namespace tercel::test {
namespace {

/// With all 24 bits in use. Row i of axis 0 is scaled by 2^(i step).
Tensor full_floats(const Shape& shape, unsigned seed, float low, int first_exponent, int step = 0) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(low, 1);
  std::vector<float> values(element_count(shape));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto row = static_cast<int>(i * shape[0] / values.size());
    values[i] = std::ldexp(uniform(random), first_exponent + row * step);
  }
  return Tensor::from(shape, values);
}

class GpuFloats : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (cuda::device_count() == 0) GTEST_SKIP() << "no GPU";
  }

  Value* input(const Tensor& tensor) {
    Value* value = b.input(tensor.shape());
    b.inputs.back() = tensor;
    return value;
  }

  /// Each row of the output is judged by its own size, under several variants of the kernels.
  void expect_exact_rows(Value* output) {
    b.output(output);
    const Tensor expected = interpret(b.graph, b.inputs).front();
    const auto backend = cuda::create_backend(0, DType::f32, std::make_shared<KernelCache>(),
                                              {.use_hopper = GetParam(), .take_any_variant = true});
    for (int round = 0; round < 8; ++round) {
      Session session(compile(b.graph.clone(), backend));
      std::vector<TensorView> inputs(b.inputs.size());
      std::ranges::transform(b.inputs, inputs.begin(), &Tensor::view);
      session.set_inputs(inputs);
      session.compute();
      const Tensor got(expected.type(), session.fetch_outputs().front().data, nullptr);
      for (Index row = 0; row < got.shape()[0]; ++row) {
        const Layout own = Layout::row_major(got.shape()).sliced(0, row, 1);
        expect_close(got.gathered(own), expected.gathered(own), 3e-6);
      }
    }
  }

  SeededGraph b;
};
INSTANTIATE_TEST_SUITE_P(WithAndWithoutHopper, GpuFloats, testing::Bool());

TEST_P(GpuFloats, LongSumsOfPositiveTermsDoNotShrink) {
  Value* weights = b.graph.add_constant("weights", full_floats({70, 9000}, 1, 0, 0));
  expect_exact_rows(b.add(Linear(), {input(full_floats({40, 9000}, 2, 0, 0)), weights}));
}

TEST_P(GpuFloats, InputsFarOutsideTheRangeOfHalves) {
  Value* weights = b.graph.add_constant("weights", full_floats({40, 200}, 1, -1, -30));
  expect_exact_rows(b.add(Linear(), {input(full_floats({40, 200}, 2, -1, -80, 5)), weights}));
}

TEST_P(GpuFloats, WeightsFarOutsideTheRangeOfHalves) {
  Value* weights = b.graph.add_constant("weights", full_floats({40, 200}, 1, -1, -100, 5));
  Value* y = b.add(Linear(), {input(full_floats({40, 200}, 2, -1, 0)), weights});
  expect_exact_rows(b.transpose(y, {1, 0}));
}

TEST_P(GpuFloats, Attention) {
  Attention op;
  op.scale = 0.125F;
  expect_exact_rows(b.add(
      op, {input(full_floats({3, 50, 64}, 1, -1, 0)), input(full_floats({3, 900, 64}, 2, -1, 1)),
           input(full_floats({3, 900, 64}, 3, 0, -60, 60))}));
}

}  // namespace
}  // namespace tercel::test
