// A model with an operator that tercel lacks:  example_custom_operator MODEL NUMBER...
//
// The model takes a list of floats, and has a node Scale of domain com.example.

#include <tercel/engine.h>
#include <tercel/operator.h>

#include <cstdio>

namespace {

std::span<const float> floats_of(const tercel::TensorView& tensor) {
  if (tensor.dtype != tercel::DType::f32) throw tercel::Error("expected float32");
  std::size_t count = 1;
  for (const std::int64_t size : tensor.shape) count *= size;
  return {static_cast<const float*>(tensor.data), count};
}

void scale(const tercel::OperatorCall& call, const tercel::AddOutput& add_output) {
  const tercel::TensorView& input = call.inputs.at(0);
  const float factor = std::get<float>(call.attributes.at("factor"));
  auto* output = static_cast<float*>(add_output(input.dtype, input.shape));
  for (const float x : floats_of(input)) *output++ = x * factor;
}

std::vector<tercel::TensorView> like_input(const tercel::OperatorCall& call) {
  return {call.inputs.at(0)};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fputs("usage: example_custom_operator MODEL NUMBER...\n", stderr);
    return 2;
  }
  try {
    tercel::register_operator("com.example", "Scale", {.compute = scale, .infer = like_input});
    tercel::Context context = tercel::Engine::load(argv[1]).create_context();
    std::vector<float> x;
    for (int i = 2; i < argc; ++i) x.push_back(std::stof(argv[i]));
    const auto outputs = context.run({{"", {x.data(), tercel::DType::f32, {std::ssize(x)}}}});
    for (const float y : floats_of(outputs[0])) std::printf("%g\n", y);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
