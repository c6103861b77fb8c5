// The public API, where the command line does not reach: threads, changing shapes, device memory.

#include "tercel/engine.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <thread>

#include "base/atomic_file.h"
#include "base/text.h"
#include "cuda/backend.h"
#include "formats/model_builder.h"
#include "formats/onnx_writer.h"

namespace tercel {
namespace {

/// A model of y = 2 x, for x of [batch, 4].
class Doubler : public testing::Test {
 protected:
  void SetUp() override {
    ModelBuilder onnx;
    onnx.add_output("y", onnx.add("Mul", {onnx.add_input("x", {4}), onnx.scalar(2)}), {4});
    write_atomically(path, [&](std::ostream& out) { write_onnx(onnx.model(), out); });
  }
  void TearDown() override { std::filesystem::remove(path); }

  static std::vector<float> floats_of(const TensorView& view) {
    return Tensor({view.dtype, view.shape}, view.data, nullptr).to_vector<float>();
  }

  std::filesystem::path path = text("{}tercel-test-{}.onnx", testing::TempDir(), getpid());
};

TEST_F(Doubler, ThreadsShareAnEngineWhileShapesChange) {
  const Engine engine = Engine::load(path);
  const auto work = [&](float value) {
    Context context = engine.create_context();
    // More shapes than either the engine or a context keeps.
    for (Index run = 0; run < 50; ++run) {
      const Index batch = 1 + run * 7 % 20;
      const std::vector<float> x(4 * batch, value);
      const auto outputs = context.run({{"x", {x.data(), DType::f32, {batch, 4}}}});
      EXPECT_EQ(floats_of(outputs[0]), std::vector<float>(4 * batch, 2 * value));
    }
  };
  const std::jthread first(work, 1), second(work, 2), third(work, 3);
}

TEST_F(Doubler, AContextOutlivesItsEngineAndARefusal) {
  Context context = Engine::load(path).create_context();
  const std::vector<float> x{1, 2, 3, 4};
  EXPECT_THROW(context.run({{"x", {x.data(), DType::f32, {2, 2}}}}), Error);
  EXPECT_THROW(context.run({{"x", {nullptr, DType::f32, {1, 4}}}}), Error);
  const auto outputs = context.run({{"", {x.data(), DType::f32, {1, 4}}}});
  EXPECT_EQ(floats_of(outputs[0]), (std::vector<float>{2, 4, 6, 8}));
}

TEST_F(Doubler, TensorsStayOnTheGpuBetweenRuns) {
  if (cuda::device_count() == 0) GTEST_SKIP() << "no GPU";
  const Engine engine = Engine::load(path, {.device = "cuda"});
  Context first = engine.create_context();
  Context second = engine.create_context();
  const std::vector<float> x{1, 2, 3, 4};
  const TensorView doubled = first.run({{"x", {x.data(), DType::f32, {1, 4}}}}, Memory::device)[0];
  ASSERT_EQ(doubled.memory, Memory::device);
  EXPECT_EQ(floats_of(second.run({{"x", doubled}})[0]), (std::vector<float>{4, 8, 12, 16}));
}

}  // namespace
}  // namespace tercel
