// The C++ API of the first release. Structs are built by position and taken apart, so that a member
// which is added in the wrong place, or to the wrong struct, fails here.

#include <tercel/engine.h>
#include <tercel/hub.h>
#include <tercel/operator.h>
#include <tercel/video.h>
#include <tercel/vision.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(condition) check(condition, #condition)

namespace {

void check(bool holds, const char* condition) {
  if (holds) return;
  std::fprintf(stderr, "not so: %s\n", condition);
  std::exit(1);
}

const float* floats_of(const tercel::TensorView& tensor) {
  return static_cast<const float*>(tensor.data);
}

void tensors() {
  const auto engine = tercel::Engine::load(
      "double.onnx", {.device = "cpu",
                      .precision = tercel::Precision::fp32,
                      .prefer_fp16 = false,
                      .threads = 1,
                      .strict = false,
                      .metadata = {{"note", "kept"}},
                      .on_note = [](std::string_view /*note*/) {},
                      .on_progress = [](std::size_t /*done*/, std::size_t /*total*/) {}});
  const auto& [name, dtype, shape] = engine.inputs().at(0);
  CHECK(name == "x" && dtype == tercel::DType::f32 && shape == tercel::Shape({-1, 2}));
  CHECK(engine.outputs().at(0).name == "y" && !engine.gpu() && !engine.device_name().empty());
  engine.compile({{"x", {2, 2}}});
  engine.save("double.tercel");

  const auto saved = tercel::Engine::load("double.tercel", {.device = "cpu"});
  CHECK(saved.metadata().at("note") == "kept");
  tercel::Context context = saved.create_context();
  const std::vector<float> x{1, 2, 3, 4};
  const auto outputs = context.run({{"x", {x.data(), tercel::DType::f32, {2, 2}}}});
  const auto& [data, type, sizes, memory] = outputs[0];
  CHECK(data != nullptr && type == dtype && sizes[0] == 2 && memory == tercel::Memory::host);
  CHECK(floats_of(outputs[0])[3] == 8);

  try {
    tercel::Engine::load("missing.onnx");
    CHECK(false);
  } catch (const tercel::Error& error) {
    CHECK(std::string(error.what()).starts_with("missing.onnx"));
  }
}

void operators() {
  const auto scale = [](const tercel::OperatorCall& call, const tercel::AddOutput& add_output) {
    auto* y = static_cast<float*>(add_output(call.inputs[0].dtype, call.inputs[0].shape));
    y[0] = floats_of(call.inputs[0])[0] * std::get<float>(call.attributes.at("factor"));
  };
  const auto like_input = [](const tercel::OperatorCall& call) { return call.inputs; };
  tercel::register_operator("com.example", "Scale", {.compute = scale, .infer = like_input});
  tercel::Context context = tercel::Engine::load("scale.onnx", {.device = "cpu"}).create_context();
  const float x = 5;
  CHECK(floats_of(context.run({{"", {&x, tercel::DType::f32, {1}}}})[0])[0] == 15);
}

void classes(const tercel::Image& photo) {
  const auto engine =
      tercel::Engine::load("colours.onnx", {.metadata = {{"tercel.channels", "bgr"}}});
  tercel::Classifier classifier(engine, {2, 2, false});
  const std::vector<tercel::Classification> best = classifier.classify(photo);
  const auto& [class_id, score, label] = best.at(0);
  CHECK(best.size() == 2 && class_id == 0 && score > 0.9F && label == "0");
  const std::vector<tercel::ImageView> views(3, photo);
  CHECK(classifier.classify(views).size() == 3);
  CHECK(classifier.labels().size() == 3 && !classifier.description().empty());
}

void objects(tercel::Image photo) {
  const auto engine = tercel::Engine::load(tercel::find_model("boxes.onnx"), {.prefer_fp16 = true});
  tercel::Detector detector(engine);
  const std::vector<tercel::Detection> found = detector.detect(photo);
  const auto& [class_id, score, box, label] = found.at(0);
  const auto [x1, y1, x2, y2] = box;
  CHECK(found.size() == 2 && class_id == 16 && score == 0.75F && label == "dog");
  CHECK(x1 == 8 && y1 == 8 && x2 == 32 && y2 == 32);
  CHECK(!detector.head().empty() && !detector.description().empty());
  CHECK(tercel::Detector(engine, {0.6F, 0.45F, 100, 1, {}}).detect(photo).size() == 1);

  const tercel::Decoder decoder = [](std::span<const tercel::TensorView> outputs, int width,
                                     int height) {
    const tercel::Box whole{0, 0, static_cast<float>(width), static_cast<float>(height)};
    return std::vector<tercel::Detection>{{1, floats_of(outputs[0])[4], whole, ""}};
  };
  const auto own = tercel::Detector(engine, {.decoder = decoder}).detect(photo);
  CHECK(own.size() == 1 && own[0].score == 0.75F && own[0].box.x2 == 64);

  const std::vector<std::uint8_t> grey(std::size_t{64} * 64, 128);
  const tercel::ImageView nv12{
      grey.data(),
      64,
      64,
      64,
      {grey.data(), grey.data() + 1, 64, true, tercel::ColorMatrix::bt709, true}};
  CHECK(nv12.is_yuv() && detector.detect(nv12).size() == 2 && tercel::Image(nv12).row(0)[0] == 128);

  tercel::draw(photo, {}, {true, true, true, 0.5F, {{1, 2, 3}}});
  tercel::draw(photo, detector.detect(photo));
  for (int turn = 0; turn < 2; ++turn) photo.save("boxes.png");
  CHECK(tercel::Image::load("boxes.png").row(31)[3 * 20] == photo.row(31)[3 * 20]);
}

void frames() {
  tercel::VideoSource source("blue.png",
                             {.width = 0, .height = 0, .rate = 10, .loop = 1, .flip = ""});
  tercel::VideoOutput output("frames/%02d.png", {10, "", 1000});
  while (source.is_streaming() && output.is_streaming()) {
    const auto frame = source.capture();
    if (!frame) continue;
    const auto& [image, number, seconds, owner] = *frame;
    CHECK(owner != nullptr && seconds == static_cast<double>(number) / 10);
    output.render(tercel::Image(image));
  }
  output.close();
  CHECK(source.rate() == 10 && source.dropped() == 0);
  CHECK(tercel::Image::load("frames/01.png").height() == 64);
}

}  // namespace

int main() {
  tensors();
  operators();
  const tercel::Image photo = tercel::Image::load("blue.png");
  classes(photo);
  objects(photo);
  frames();
  std::puts("ok");
}
