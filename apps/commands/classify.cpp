#include "base/json.h"
#include "commands.h"
#include "picture_flags.h"
#include "result_text.h"
#include "terminal.h"

namespace tercel::cli {

int classify_command(CommandLine& line) {
  PictureFlags flags;
  std::vector<std::string> sources;
  PredictorOptions options{.needs = Task::classify, .fetch_labels = true};
  flags.declare(line);
  line.add({"IMAGE", "", "Pictures, folders or wildcards"}, sources);
  declare_top(line, options.top);
  flags.declare_pictures(line);
  line.parse();

  const std::vector<std::string> files = find_pictures(sources);
  const Engine engine = flags.load();
  options.batch = flags.batch_for(engine, files.size());
  Predictor classifier(engine, options);
  note(classifier.description());
  return for_each_group(files, options.batch, [&](const PictureGroup& group) {
    const auto results = classifier.predict(group.views());
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::string& source = files[group.numbers[i]];
      flags.json ? print(to_line({{"source", source}, {"classes", json_of(results[i])["classes"]}}))
                 : print_result(source, results[i]);
    }
  });
}

}  // namespace tercel::cli
