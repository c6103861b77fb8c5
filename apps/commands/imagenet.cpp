// jetson-inference's `imagenet`, with its flags and its result lines.

#include "base/stopwatch.h"
#include "commands.h"
#include "jetson_flags.h"
#include "terminal.h"
#include "vision/canvas.h"

namespace tercel::cli {

int imagenet_command(CommandLine& line) {
  JetsonFlags flags;
  int top = 1;
  float threshold = 0.01F;
  flags.declare_common(line, "resnet-18");
  flags.declare_output_blob(line, "--output-blob");
  line.add_number({"--topk", "N", "Classes to show (1); 0 for all"}, top, 0, 1'000'000);
  line.add_number({"--threshold", "T", "The least score (0.01)"}, threshold, 0.0F, 1.0F);
  JetsonFlags::declare_missing(line, "--smoothing", "each picture is classified on its own");
  line.parse();

  const std::vector<std::string> files = flags.input_files();
  const Engine engine = flags.load_network();
  const int batch = flags.batch_for(engine, files.size());
  Classifier classifier(engine, {top > 0 ? top : std::numeric_limits<int>::max(), batch, true});
  const std::vector<std::string> drawn = flags.output_files(files);
  flags.inform(classifier.description());

  return for_each_group(files, batch, [&](PictureGroup& group) {
    const Stopwatch watch;
    const auto results = classifier.classify(group.views());
    if (flags.profile) note(text("{:.3f} ms for a batch of {}", watch.seconds() * 1e3, batch));
    for (std::size_t i = 0; i < results.size(); ++i) {
      Canvas canvas(group.images[i]);
      int row = 0;
      for (const auto& [class_id, score, label] : results[i]) {
        if (score < threshold) break;
        print(text("imagenet:  {:.5f}% class #{} ({})", score * 100, class_id, label));
        canvas.tag(0, row++ * canvas.tag_height(), text("{:.1f}% {}", score * 100, label), {});
      }
      if (!drawn.empty()) group.images[i].save(drawn[group.numbers[i]]);
    }
  });
}

}  // namespace tercel::cli
