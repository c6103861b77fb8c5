#include "bench_picture.h"

#include "base/json.h"
#include "base/stopwatch.h"
#include "engine/measure.h"
#include "terminal.h"
#include "vision/heads/head.h"

namespace tercel::cli {

int bench_picture(ModelFlags flags, const PredictorOptions& options, const std::string& file,
                  double duration) {
  if (flags.batch > 1 || !flags.shapes.empty()) {
    throw UsageError(
        "--picture times one picture at the model's own size; drop --batch and --shape");
  }
  const Image image = Image::load(file);
  flags.options.prefer_fp16 = true;
  const Engine engine = flags.load();
  LoadedModel& model = *LoadedModel::of(engine);
  Predictor predictor(engine, options);
  note(predictor.description());
  const Outline usual = Outline::of(model);
  const Outline outline = Outline::of(model, size_for(choose_head(usual), usual, whole_of(image)));

  Runner runner(model.program_for(outline.input_types(1)));
  const std::vector<Tensor> tensors = random_inputs(runner.program().inputs);
  const std::vector<TensorView> inputs = views_of(tensors);
  runner.session().executor().keep_inputs();
  runner.run(inputs, Memory::host);

  // The two take turns, so that a change in the machine's speed touches both alike.
  std::vector<double> network;
  std::vector<double> whole;
  std::size_t found = 0;
  for (const Stopwatch watch; whole.size() < 5 || watch.seconds() < duration;) {
    network.push_back(model.is_on_gpu() ? gpu_compute_seconds(runner.session())
                                        : seconds_for([&] { runner.run(inputs, Memory::host); }));
    whole.push_back(seconds_for([&] { found = predictor.predict(image).size(); }));
  }
  const double network_ms = Latency::of(network).median * 1e3;
  const double whole_ms = Latency::of(whole).median * 1e3;
  const Json report{{"device", engine.device_name()},
                    {"picture_ms", whole_ms},
                    {"network_ms", network_ms},
                    {"added_ms", whole_ms - network_ms},
                    {"results", found}};
  print(flags.json
            ? to_line(report)
            : text("{:.2f} ms from {}x{} pixels to results; the network alone takes {:.2f} ms",
                   whole_ms, image.width(), image.height(), network_ms));
  return 0;
}

}  // namespace tercel::cli
