#include "base/json.h"
#include "commands.h"
#include "drawn_files.h"
#include "picture_flags.h"
#include "result_text.h"
#include "terminal.h"
#include "vision/results.h"

namespace tercel::cli {
namespace {

Json to_json(const std::string& source, std::span<const Detection> detections) {
  Json items = Json::array();
  for (const Detection& detection : detections) items.emplace_back(json_of(detection));
  return {{"source", source}, {"detections", items}};
}

}  // namespace

int detect_command(CommandLine& line) {
  PictureFlags flags;
  std::vector<std::string> sources;
  std::string output;
  DetectorOptions options;
  flags.declare(line);
  line.add({"IMAGE", "", "Pictures, folders or wildcards"}, sources);
  line.add({"-o,--output", "OUT", "A .jpg or .png to draw the boxes in, or a folder for several"},
           output);
  line.add_overwrite();
  declare_selection(line, options);
  flags.declare_pictures(line);
  declare_head_settings(line, flags.options.metadata);
  line.parse();

  const DrawnFiles drawn(sources, output, line.guard());
  const std::vector<std::string>& files = drawn.sources();
  const Engine engine = flags.load();
  options.batch = flags.batch_for(engine, files.size());
  Detector detector(engine, options);
  note(detector.description());
  return for_each_group(files, options.batch, [&](PictureGroup& group) {
    const auto results = detector.detect(group.views());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::string& source = files[group.numbers[i]];
      flags.json ? print(to_line(to_json(source, results[i])))
                 : print_result(source, result_of(results[i]));
      if (drawn.is_wanted())
        drawn.save(std::move(group.images[i]), result_of(results[i]), group.numbers[i]);
    }
  });
}

}  // namespace tercel::cli
