// The public API, where the command line does not reach: threads, changing shapes, device memory.

#include "tercel/engine.h"

#include <malloc.h>

#include <random>
#include <thread>

#include "base/atomic_file.h"
#include "cuda/backend.h"
#include "engine/engine_file.h"
#include "formats/model_builder.h"
#include "formats/onnx_writer.h"
#include "support/scratch_folder.h"

namespace tercel::test {
namespace {

std::vector<float> floats_of(const TensorView& view) {
  return Tensor({view.dtype, view.shape}, view.data, nullptr).to_vector<float>();
}

void save(ModelBuilder& onnx, const std::filesystem::path& path) {
  write_atomically(path, [&](std::ostream& out) { write_onnx(onnx.model(), out); });
}

/// A model of y = 2 x, for x of [batch, 4].
class Doubler : public InScratchFolder {
 protected:
  void SetUp() override {
    ModelBuilder onnx;
    onnx.add_output("y", onnx.add_stated("Mul", {onnx.add_input("x", {4}), onnx.scalar(2)}), {4});
    save(onnx, path);
  }

  std::filesystem::path path = folder / "model.onnx";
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

TEST_F(Doubler, CompilingOneShapeHoldsUpNoOther) {
  std::function<void()> while_compiling;
  const auto report = [&](std::size_t /*done*/, std::size_t /*total*/) {
    if (while_compiling) std::exchange(while_compiling, {})();
  };
  const Engine engine = Engine::load(path, {.on_progress = report});
  engine.compile();
  const std::vector<float> x{1, 2, 3, 4};
  std::vector<float> y;
  while_compiling = [&] {
    std::jthread([&] {
      y = floats_of(engine.create_context().run({{"x", {x.data(), DType::f32, {1, 4}}}})[0]);
    });
  };
  engine.compile(engine.input_shapes({}, 5));
  EXPECT_EQ(y, (std::vector<float>{2, 4, 6, 8}));
}

TEST_F(Doubler, ErrorsHaveKinds) {
  const auto kind_from = [](const std::filesystem::path& file, const Options& options = {}) {
    try {
      Engine::load(file, options);
    } catch (const Error& error) {
      return error.kind();
    }
    return ErrorKind::internal;
  };
  EXPECT_EQ(kind_from(folder / "absent.onnx"), ErrorKind::not_found);
  EXPECT_EQ(kind_from(path, {.device = "abacus"}), ErrorKind::bad_input);
  ModelBuilder onnx;
  onnx.add_output("y", onnx.add_stated("Divine", {onnx.add_input("x", {4})}), {4});
  save(onnx, path);
  EXPECT_EQ(kind_from(path), ErrorKind::unsupported);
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

TEST_F(Doubler, ABatchThatNoMemoryHoldsIsRefusedWithItsSize) {
  // More than any machine has, and never read.
  const Index batch = cuda::device_count() > 0 ? Index{1} << 28 : Index{1} << 37;
  ModelBuilder onnx;
  Value* x = onnx.add_input("x", {4});
  for (int i = 0; i < 64; ++i) {
    onnx.add_output(std::to_string(i), onnx.add_stated("Mul", {x, onnx.scalar(i + 2.0F)}), {4});
  }
  save(onnx, path);
  const float value = 0;
  try {
    Engine::load(path).create_context().run({{"x", {&value, DType::f32, {batch, 4}}}});
    FAIL();
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_NE(message.find(" MB", message.find("out of memory")), std::string::npos) << message;
  }
}

/// A layer that sums each pixel's channels and those of its neighbours, in a picture of any size.
class Blur : public InScratchFolder {
 protected:
  static constexpr Index channels = 16;

  void SetUp() override {
    ModelBuilder onnx;
    Value* ones = onnx.constant(Tensor::from<float>(
        {channels, channels, 3, 3}, std::vector<float>(channels * channels * 9, 1)));
    const Shape item{channels, 1, 1};
    onnx.add_output(
        "y", onnx.add_stated("Conv", {onnx.add_input("x", item), ones}, {{"pads", Shape(4, 1)}}),
        item);
    onnx.model().inputs[0].shape->resize(2);
    onnx.model().inputs[0].shape->resize(4);
    save(onnx, path);
  }

  /// The first output, for a picture of ones.
  static float corner(Context& context, Index height, Index width) {
    static const std::vector<float> ones(channels * 64 * 64, 1);
    const TensorView x{ones.data(), DType::f32, {1, channels, height, width}};
    return *static_cast<const float*>(context.run({{"x", x}})[0].data);
  }

  std::filesystem::path path = folder / "model.onnx";
};

TEST_F(Blur, ResultsCanBeFedToTheNextRun) {
  const std::vector<float> ones(channels * 40 * 40, 1);
  const TensorView x{ones.data(), DType::f32, {1, channels, 40, 40}};
  const Engine engine = Engine::load(path);
  Context first = engine.create_context();
  Context second = engine.create_context();
  const std::vector<float> twice = floats_of(second.run({{"x", first.run({{"x", x}})[0]}})[0]);
  for (const Memory memory : {Memory::host, engine.gpu() ? Memory::device : Memory::host}) {
    EXPECT_EQ(floats_of(first.run({{"x", first.run({{"x", x}}, memory)[0]}})[0]), twice);
  }
}

TEST_F(Blur, EntriesOfOtherKernelsAndHardwareAreIgnored) {
  const Engine engine = Engine::load(path);
  engine.compile({{"x", {1, channels, 8, 8}}});
  engine.save(folder / "model.tercel");
  const auto file = MappedFile::open(folder / "model.tercel");
  KernelCache::Entries foreign;
  for (const auto& [key, entry] : read_engine_entries(file)) {
    foreign[key + " of a later kernel"] = {Tensor(entry.bytes.type())};
    foreign[key] = {Tensor({DType::u8, {entry.bytes.size() + 1}})};
  }
  ASSERT_FALSE(foreign.empty());
  const Model model = read_engine_model(file);
  write_engine_file(folder / "foreign.tercel", &model, foreign);

  Context context = Engine::load(folder / "foreign.tercel").create_context();
  EXPECT_NEAR(corner(context, 8, 8), 4 * channels, 1e-3);
}

Index pages_mapped() {
  Index pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages;
}

TEST_F(Blur, AHundredThousandRunsOfChangingShapesLeaveMemoryFlat) {
  if (mallinfo2().arena == 0) GTEST_SKIP() << "a sanitizer holds on to freed memory";
  Context context = Engine::load(path, {.device = "cpu", .threads = 1}).create_context();
  std::minstd_rand random(1);
  std::vector<Index> heap;
  std::vector<Index> mapped;
  for (int round = 0; round < 10; ++round) {
    // Every run changes the shape, and every fiftieth takes one that must be compiled.
    for (int run = 0; run < 10'000; ++run) {
      const bool is_rare = run % 50 == 0;
      const Index height = is_rare ? 2 + random() % 60 : 2;
      const Index width = is_rare ? 2 + random() % 60 : 2 + run % 3;
      ASSERT_NEAR(corner(context, height, width), 4 * channels, 1e-2);
    }
    for (Index width = 2; width < 20; ++width) corner(context, 2, width);  // The same plans remain.
    heap.push_back(static_cast<Index>(mallinfo2().uordblks));
    mapped.push_back(pages_mapped());
  }
  EXPECT_LT(heap.back() - heap[1], 20'000);  // Less than a byte for four runs.
  EXPECT_LT(mapped.back() - mapped[1], 256);
}

}  // namespace
}  // namespace tercel::test
