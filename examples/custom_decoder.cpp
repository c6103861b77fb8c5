// A detector with a head that tercel does not know:  example_custom_decoder fastestdet.onnx PHOTO
//
// FastestDet (github.com/dog-qiuqiu/FastestDet) gives one map of [1, 5 + classes, rows, columns].
// The decoder only does that model's arithmetic; the rest is as for any other detector.

#include <tercel/vision.h>

#include <cmath>
#include <cstdio>

namespace {

std::vector<tercel::Detection> decode_fastestdet(std::span<const tercel::TensorView> outputs,
                                                 int width, int height) {
  const tercel::Shape& shape = outputs[0].shape;
  if (shape.size() != 4 || shape[1] < 6) throw tercel::Error("this model is not a FastestDet");
  const auto* map = static_cast<const float*>(outputs[0].data);
  const std::int64_t channels = shape[1], rows = shape[2], columns = shape[3];

  std::vector<tercel::Detection> candidates;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      const auto at = [&](int channel) { return map[(channel * rows + row) * columns + column]; };
      int best = 5;
      for (int channel = 6; channel < channels; ++channel) {
        if (at(channel) > at(best)) best = channel;
      }
      const float x = (std::tanh(at(1)) + column) * width / columns;
      const float y = (std::tanh(at(2)) + row) * height / rows;
      const float w = width / (1 + std::exp(-at(3)));
      const float h = height / (1 + std::exp(-at(4)));
      candidates.push_back({.class_id = best - 5,
                            .score = std::pow(at(0), 0.6F) * std::pow(at(best), 0.4F),
                            .box = {x - w / 2, y - h / 2, x + w / 2, y + h / 2}});
    }
  }
  return candidates;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: example_custom_decoder MODEL PHOTO\n", stderr);
    return 2;
  }
  try {
    const auto engine = tercel::Engine::load(argv[1], {.metadata = {{"tercel.channels", "bgr"}}});
    tercel::Detector detector(engine, {.threshold = 0.65F, .decoder = decode_fastestdet});
    for (const auto& [class_id, score, box, label] :
         detector.detect(tercel::Image::load(argv[2]))) {
      std::printf("%d %.4f %.1f %.1f %.1f %.1f %s\n", class_id, score, box.x1, box.y1, box.x2,
                  box.y2, label.c_str());
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
