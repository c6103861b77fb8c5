// jetson-inference's `imagenet`, with its flags and its result lines.

#include "commands.h"
#include "jetson_flags.h"
#include "terminal.h"
#include "vision/draw.h"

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

  const Engine engine = flags.load_network();
  Classifier classifier(engine,
                        {top > 0 ? top : std::numeric_limits<int>::max(), flags.batch, true});
  flags.inform(classifier.description());

  return flags.run([&](std::span<const ImageView> views, std::span<Image> copies) {
    auto results = classifier.classify(views);
    for (std::size_t i = 0; i < results.size(); ++i) {
      std::erase_if(results[i], [&](const Classification& it) { return it.score < threshold; });
      for (const auto& [class_id, score, label] : results[i]) {
        print(text("imagenet:  {:.5f}% class #{} ({})", score * 100, class_id, label));
      }
      if (copies.empty()) continue;
      Canvas canvas(copies[i]);
      draw(canvas, results[i]);
    }
  });
}

}  // namespace tercel::cli
