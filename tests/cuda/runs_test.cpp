// Tuned plans as they really run: with kernels overlapping, many times, from several threads.

#include <dlfcn.h>

#include <thread>

#include "base/error.h"
#include "base/hash.h"
#include "compiler/compiler.h"
#include "cuda/backend.h"
#include "runtime/session.h"
#include "support/reference_check.h"

namespace tercel::test {
namespace {

class TunedPlan : public testing::Test {
 protected:
  /// Branches that run side by side, and layers deep enough to be split.
  void SetUp() override {
    if (cuda::device_count() == 0) GTEST_SKIP() << "no GPU";
    const Epilogue active{.activation = relu};
    Value* x = b.conv(b.input({1, 3, 40, 40}),
                      {.channels = 32, .kernel = {3, 3}, .strides = {2, 2}, .epilogue = active});
    x = b.pool(x, PoolKind::max, {.kernel = {2, 2}, .strides = {2, 2}});
    for (int block = 0; block < 3; ++block) {
      Value* wide = b.conv(x, {.channels = 256, .epilogue = active});
      Value* dense = b.conv(wide, {.channels = 64, .kernel = {3, 3}, .epilogue = active});
      Value* depthwise = b.conv(wide, {.channels = 256, .kernel = {3, 3}, .groups = 256});
      x = b.concat({dense, b.conv(depthwise, {.channels = 64}), b.conv(x, {.channels = 32})}, 1);
    }
    b.output(b.along(x, AxisFunction::softmax, 1));
  }

  std::shared_ptr<const Plan> compiled(const ReportProgress& progress = {}) const {
    return compile(b.graph.clone(), cuda::create_backend(0, DType::f16, cache),
                   {.progress = progress});
  }

  static std::string hash_of_output(Session& session) {
    const TensorView& output = session.fetch_outputs().front();
    return content_hash(Tensor({output.dtype, output.shape}, output.data, nullptr).bytes());
  }

  static std::string hash_of_run(Session& session, const Tensor& input) {
    const TensorView view = input.view();
    session.set_inputs({&view, 1});
    session.compute();
    return hash_of_output(session);
  }

  SeededGraph b;
  std::shared_ptr<KernelCache> cache = std::make_shared<KernelCache>();
};

TEST_F(TunedPlan, MatchesTheReference) {
  expect_matches_reference(b, cuda::create_backend(0, DType::f16, cache));
}

TEST_F(TunedPlan, SessionsOnManyThreadsGiveTheSameBitsAThousandTimes) {
  const std::shared_ptr<const Plan> plan = compiled();
  // Inputs alternate, so that a kernel which starts too early reads the wrong run's values.
  const std::vector inputs = {b.inputs.front(), b.random_tensor({1, 3, 40, 40})};
  Session alone(plan);
  const std::vector expected = {hash_of_run(alone, inputs[0]), hash_of_run(alone, inputs[1])};
  ASSERT_NE(expected[0], expected[1]);

  const auto repeat = [&] {
    Session session(plan);
    for (int run = 0; run < 2000; ++run) {
      ASSERT_EQ(hash_of_run(session, inputs[run % 2]), expected[run % 2]) << "run " << run;
    }
  };
  const std::jthread first(repeat), second(repeat), third(repeat);
}

TEST_F(TunedPlan, AnInputSharesTheArenaUnlessItIsKept) {
  const std::shared_ptr<const Plan> plan = compiled();
  const Buffer& input = plan->buffers[plan->graph.inputs()[0]->view.value().buffer];
  ASSERT_TRUE(std::ranges::any_of(plan->buffers, [&](const Buffer& other) {
    return other.kind == Buffer::Kind::arena &&
           other.arena_offset < input.arena_offset + input.bytes &&
           input.arena_offset < other.arena_offset + other.bytes;
  }));

  Session session(plan);
  const std::string expected = hash_of_run(session, b.inputs.front());
  session.executor().keep_inputs();
  EXPECT_EQ(hash_of_run(session, b.inputs.front()), expected);
  session.compute();
  EXPECT_EQ(hash_of_output(session), expected);
}

TEST_F(TunedPlan, CachedChoicesAreTakenWithoutTiming) {
  const std::shared_ptr<const Plan> tuned = compiled();
  std::size_t reports = 0;
  const std::shared_ptr<const Plan> again = compiled([&](std::size_t, std::size_t) { ++reports; });
  EXPECT_EQ(reports, again->steps.size());
  for (std::size_t i = 0; i < tuned->steps.size(); ++i) {
    EXPECT_EQ(again->steps[i].kernel->name(), tuned->steps[i].kernel->name());
  }
}

TEST_F(TunedPlan, WeightsBeyondFp16AreRefused) {
  SeededGraph huge;
  Value* weights = huge.graph.add_constant("weights", Tensor::from<float>({1, 2}, {1, 1e6}));
  huge.output(huge.add(Linear(), {huge.input({4, 2}), weights}));
  EXPECT_THROW(compile(std::move(huge.graph), cuda::create_backend(0, DType::f16, cache)), Error);
}

TEST_F(TunedPlan, LeavesTheCallersDeviceAlone) {
  // A thread that has never used CUDA has no context, and would have one after cudaSetDevice.
  std::jthread([&] {
    const auto has_context = [] {
      using Query = int (*)(void**);
      const auto query =
          reinterpret_cast<Query>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent"));
      void* context = nullptr;
      return query(&context) == 0 && context != nullptr;
    };
    {
      Session session(compiled());
      session.set_inputs(std::array{b.inputs[0].view()});
      session.compute();
      session.fetch_outputs();
      EXPECT_FALSE(has_context());
    }
    EXPECT_FALSE(has_context());
  });
}

}  // namespace
}  // namespace tercel::test
