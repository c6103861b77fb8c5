// A trained model through the whole compiler, without Python, so that it also runs under emulation.

#include <cstdlib>

#include "engine/measure.h"
#include "formats/onnx_reader.h"
#include "ops/interpreter.h"
#include "passes/pipeline.h"
#include "support/reference_check.h"
#include "tercel/engine.h"

namespace tercel::test {
namespace {

TEST(CpuModel, AFaceDetectorMatchesTheInterpreter) {
  const char* data = std::getenv("TERCEL_TEST_DATA");
  if (data == nullptr || *data == '\0') GTEST_SKIP() << "TERCEL_TEST_DATA is not set";
  const auto path = std::filesystem::path(data) / "models/ultraface-rfb-320.onnx";
  const Engine engine = Engine::load(path, {.device = "cpu"});
  const std::vector<Tensor> inputs = random_inputs({{DType::f32, engine.inputs()[0].shape}});
  Context context = engine.create_context();
  const auto outputs = context.run({{engine.inputs()[0].name, inputs[0].view()}});

  Model model = read_onnx(path);
  prepare(model);
  const std::vector<Tensor> expected = interpret(model.graph, inputs);
  ASSERT_EQ(outputs.size(), expected.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    expect_close({{outputs[i].dtype, outputs[i].shape}, outputs[i].data, nullptr}, expected[i],
                 2e-4);
  }
}

}  // namespace
}  // namespace tercel::test
