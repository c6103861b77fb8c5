// The methods that the CPU back end chooses only for some sizes, which tests/kernels may miss.

#include <cstdlib>
#include <set>

#include "base/error.h"
#include "compiler/compiler.h"
#include "cpu/backend.h"
#include "cpu/micro/winograd_variants.h"
#include "ops/resample.h"
#include "runtime/session.h"
#include "support/reference_check.h"

namespace tercel::test {
namespace {

std::shared_ptr<Backend> cpu_backend(int threads, const cpu::Options& options = {}) {
  return cpu::create_backend(threads, std::make_shared<KernelCache>(), options);
}

std::string output_bytes(const SeededGraph& b, std::shared_ptr<Backend> backend) {
  Session session(compile(b.graph.clone(), std::move(backend)));
  std::vector<TensorView> inputs(b.inputs.size());
  std::ranges::transform(b.inputs, inputs.begin(), &Tensor::view);
  session.set_inputs(inputs);
  session.compute();
  const TensorView& output = session.fetch_outputs().front();
  return {static_cast<const char*>(output.data), element_count(output.shape) * sizeof(float)};
}

/// Checks `y` against the reference, and that threads change no bit of it. Gives the kernels'
/// names.
std::set<std::string> check(SeededGraph& b, Value* y, const cpu::Options& options = {}) {
  b.output(y);
  std::set<std::string> names;
  for (const auto plan = expect_matches_reference(b, cpu_backend(2, options));
       const Step& step : plan->steps) {
    names.insert(step.kernel->name());
  }
  EXPECT_TRUE(output_bytes(b, cpu_backend(1, options)) == output_bytes(b, cpu_backend(7, options)));
  return names;
}

bool has_kernel(const std::set<std::string>& names, std::string_view ending) {
  return std::ranges::any_of(names,
                             [&](const std::string& name) { return name.ends_with(ending); });
}

Epilogue any_cheap_epilogue(SeededGraph& b) {
  return {b.pick({Residual::none, Residual::before_activation, Residual::after_activation}),
          b.pick<Unary>({relu, {UnaryKind::silu}})};
}

TEST(CpuLayers, EveryWinogradVariant) {
  for (unsigned seed = 0; seed < seeds(8 * cpu::winograd_variant_count); ++seed) {
    SeededGraph b(seed);
    const int variant = seed % cpu::winograd_variant_count;
    const Index stride = cpu::winograd_variants[variant].stride;
    const Index dilation = stride == 1 ? b.pick<Index>({1, 1, 2, 3}) : 1;
    const auto groups = b.pick<Index>({1, 1, 2});
    const Index depth = groups * b.pick<Index>({8 * groups, 19, 40, 280});
    const Index most_side = depth < 40 ? 36 : 10;
    Value* y =
        b.conv(b.input({b.pick(1, 3), depth, b.pick(7, most_side), b.pick(7, most_side)}),
               {.channels = groups > 1 ? b.pick<Index>({32, 96, 128}) : b.pick<Index>({5, 32, 107}),
                .kernel = {3, 3},
                .strides = {stride, stride},
                .pads = {b.pick(0, 4), b.pick(0, 4), b.pick(0, 4), b.pick(0, 4)},
                .dilations = {dilation, dilation},
                .groups = groups,
                .epilogue = any_cheap_epilogue(b)});
    const std::string name =
        text("F({},3){}", cpu::winograd_variants[variant].outputs, stride == 2 ? "/2" : "");
    EXPECT_TRUE(has_kernel(check(b, y, {.winograd_variant = variant}), name));
  }
}

TEST(CpuLayers, FewFiltersOfManyChannelsAreSummedFromDepthwiseLayers) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SeededGraph b(seed);
    const auto groups = b.pick<Index>({1, 1, 3});
    Value* x = b.input({b.pick(1, 2), groups * b.pick(16, 70), b.pick(9, 20), b.pick(24, 40)});
    Value* y = b.conv(x, {.channels = groups * b.pick(1, 2),
                          .kernel = {b.pick(4, 5), b.pick(4, 5)},
                          .strides = {b.pick(1, 2), b.pick(1, 2)},
                          .pads = {b.pick(0, 2), b.pick(0, 2), b.pick(0, 2), b.pick(0, 2)},
                          .dilations = {b.pick(1, 2), b.pick(1, 2)},
                          .groups = groups,
                          .epilogue = any_cheap_epilogue(b)});
    EXPECT_TRUE(has_kernel(check(b, y), "narrow groups"));
  }
}

TEST(CpuLayers, EveryFewRowsAreMultipliedAtOnce) {
  for (Index rows = 1; rows <= 10; ++rows) {
    SeededGraph b;
    Value* y =
        b.conv(b.input({rows, 1030, 1, 1}), {.channels = 391, .epilogue = any_cheap_epilogue(b)});
    EXPECT_TRUE(has_kernel(check(b, y), "dot products"));
  }
}

TEST(CpuLayers, LogSoftmaxAlongAnyAxis) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SeededGraph b(seed);
    Value* x = b.input({b.pick(1, 20), b.pick(1, 40), b.pick(1, 600)}, 9);
    if (seed % 2 == 0) x = b.unary(x, {UnaryKind::round});  // The largest then has equals.
    EXPECT_TRUE(has_kernel(check(b, b.add(LogSoftmax(seed % 3), {x})), "softmax"));
  }
}

TEST(CpuLayers, WeightsThatOutweighTheirPixelsAreNotHeldTwice) {
  using enum DType;
  for (const auto& [kernel, dtype] : {std::pair{1, f32}, {2, f32}, {3, f32}, {3, f16}}) {
    SeededGraph b(kernel);
    const Index side = kernel == 3 ? 8 : 3;
    Value* y = b.conv(b.input({1, 1500 / kernel / kernel, side, side}),
                      {.channels = kernel == 3 ? 37 : 267,
                       .kernel = {kernel, kernel},
                       .epilogue = any_cheap_epilogue(b)});
    Value* weights = y->producer->input(weights_input);
    weights->constant = weights->constant.cast(dtype);
    weights->type = weights->constant.type();
    b.output(y);
    const auto cache = std::make_shared<KernelCache>();
    expect_matches_reference(b, cpu::create_backend(2, cache));
    EXPECT_TRUE(cache->entries().empty()) << kernel;
  }
}

/// A convolution whose output is too large to pass through the cache whole.
Value* large_layer(SeededGraph& b, Index depth, Index kernel) {
  return b.conv(
      b.input({b.pick(1, 2), depth, b.pick(40, 60), b.pick(30, 50)}),
      {.channels = b.pick(60, 70), .kernel = {kernel, kernel}, .epilogue = any_cheap_epilogue(b)});
}

TEST(CpuLayers, InvertedResidualsRunInBands) {
  for (unsigned seed = 0; seed < seeds(10); ++seed) {
    SeededGraph b(seed);
    Value* wide = seed % 3 == 0 ? large_layer(b, 3, 3) : large_layer(b, 10, 1);
    const Index channels = wide->shape()[1];
    const auto kernel = b.pick<Index>({3, 5, 7});
    const Index stride = 1 + seed % 2;
    wide = b.conv(wide, {.channels = channels,
                         .kernel = {kernel, kernel},
                         .strides = {stride, stride},
                         .dilations = {b.pick(1, 2), 1},
                         .groups = channels,
                         .epilogue = any_cheap_epilogue(b)});
    const auto names = check(b, b.conv(wide, {.channels = 24, .epilogue = any_cheap_epilogue(b)}));
    EXPECT_TRUE(has_kernel(names, stride == 1 ? " + depthwise + product" : " + depthwise"));
  }
}

TEST(CpuLayers, PoolsFollowInBands) {
  for (unsigned seed = 0; seed < seeds(10); ++seed) {
    SeededGraph b(seed);
    const Index kernel = b.pick(2, 5);
    const Window window{.kernel = {kernel, kernel},
                        .strides = {b.pick(1, 6), 2},
                        .pads = {b.pick(0, 1), 1, b.pick(0, 1), 0},
                        .ceil_mode = seed % 3 == 0};
    Value* x = large_layer(b, seed % 2 == 0 ? 3 : 16, 3);
    EXPECT_TRUE(has_kernel(check(b, b.pool(x, b.pick({PoolKind::max, PoolKind::average}), window)),
                           " + pool"));
  }
}

TEST(CpuLayers, ResamplingFollowsInBands) {
  for (const float step : {0.5F, 0.7F, 3.3F}) {
    SeededGraph b;
    Value* x = large_layer(b, 8, 1);
    const auto taps = [&](Index size) {
      std::vector<ResampleTap> table;
      for (int i = 0; static_cast<float>(i) * step < static_cast<float>(size - 1); ++i) {
        const float at = static_cast<float>(i) * step;
        const auto low = static_cast<int>(at);
        const float fraction = at - static_cast<float>(low);
        table.push_back({low, fraction > 0 ? low + 1 : low, fraction});
      }
      return table;
    };
    Resample op;
    op.rows = taps(x->shape()[2]);
    op.columns = taps(x->shape()[3]);
    Value* y = b.add(op, {x});
    EXPECT_TRUE(has_kernel(check(b, b.unary(y, {UnaryKind::abs})), " + resample"));
  }
}

TEST(CpuLayers, ALastResamplingWritesItsOutputItself) {
  for (unsigned seed = 0; seed < seeds(12); ++seed) {
    SeededGraph b(seed);
    Value* x = b.input({b.pick(1, 2), 3, 9, 7});
    x = b.conv(x, {.channels = b.pick<Index>({5, 16, 17, 50})});
    Resample op;
    for (int i = 0; i < 32; ++i) {
      const ResampleTap tap{i / 4, i / 4 + (i % 4 > 0 ? 1 : 0), static_cast<float>(i % 4) / 4};
      op.rows.push_back(tap);
      if (tap.high < 7 && i % (1 + seed % 3) == 0) op.columns.push_back(tap);
    }
    Value* y = b.add(op, {x});
    // This output chooses where `y` lies, and `y` itself is then a copy.
    if (seed % 4 == 0) b.output(b.transpose(y, {0, 3, 1, 2}));
    const std::set<std::string> names = check(b, y);
    EXPECT_TRUE(names.contains("resample to planes"));
    EXPECT_EQ(names.contains("copy"), seed % 4 == 0);
  }
}

TEST(CpuLayers, PlanesThatShrinkAreBlendedFirst) {
  for (const Index channels : {1, 3}) {
    SeededGraph b;
    Resample op;
    op.rows = {{0, 1, 0.25F}, {3, 3, 0}, {6, 7, 0.5F}};
    op.columns = {{1, 2, 0.5F}, {9, 9, 0}, {17, 18, 0.75F}};
    EXPECT_TRUE(has_kernel(check(b, b.add(op, {b.input({2, channels, 8, 19})})), "resample"));
  }
}

TEST(CpuLayers, PixelsWhoseSizeIsAPowerOfTwo) {
  SeededGraph b;
  Value* x = b.conv(b.input({2, 8, 7, 9}), {.channels = 256});
  x = b.conv(x, {.channels = 256, .kernel = {3, 3}, .groups = 256});
  x = b.pool(x, PoolKind::max, {.kernel = {5, 5}, .pads = {2, 2, 2, 2}});
  x = b.conv(b.concat({x, x}, 1), {.channels = 256, .kernel = {1, 3}, .groups = 8});
  check(b, b.linear(b.reshape(x, {2, Index{256} * 7 * 9}), 10));
}

TEST(CpuLayers, WidelyDilatedWindows) {
  for (unsigned seed = 0; seed < seeds(6); ++seed) {
    SeededGraph b(seed);
    const Index dilation = b.pick(6, 18);
    check(b, b.conv(b.input({2, 300, b.pick(5, 14), b.pick(5, 14)}),
                    {.channels = 20,
                     .kernel = {3, 3},
                     .strides = {b.pick(1, 2), b.pick(1, 2)},
                     .pads = Shape(4, dilation),
                     .dilations = {dilation, dilation},
                     .groups = b.pick(1, 2)}));
  }
}

TEST(CpuBackend, AVariableCapsTheInstructionSet) {
  const char* const variable = "TERCEL_CPU_ISA";
  const char* const given = std::getenv(variable);
  const std::string before = given != nullptr ? given : "";
  setenv(variable, "portable", 1);
  EXPECT_EQ(cpu_backend(1)->traits().name, "CPU (portable, 1 thread)");
  setenv(variable, "sse9", 1);
  EXPECT_THROW(cpu_backend(1), Error);
  setenv(variable, before.c_str(), 1);
}

}  // namespace
}  // namespace tercel::test
