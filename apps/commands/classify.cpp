#include "base/json.h"
#include "commands.h"
#include "picture_flags.h"
#include "terminal.h"

namespace tercel::cli {
namespace {

void print_classes(const std::string& source, std::span<const Classification> classes, bool json) {
  if (json) return print(to_line({{"source", source}, {"classes", json_of(classes)}}));
  print(printable(source));
  for (const auto& [class_id, score, label] : classes) {
    print(text("  {:5.1f}%  {} ({})", score * 100, label, class_id));
  }
}

}  // namespace

int classify_command(CommandLine& line) {
  PictureFlags flags;
  std::vector<std::string> sources;
  ClassifierOptions options{.fetch_labels = true};
  flags.declare(line);
  line.add({"IMAGE", "", "Pictures, folders or wildcards"}, sources);
  line.add_number({"--top", "N", "Classes to show (5)"}, options.top, 1, 1'000'000);
  flags.declare_pictures(line);
  line.parse();

  const std::vector<std::string> files = find_pictures(sources);
  const Engine engine = flags.load();
  options.batch = flags.batch_for(engine, files.size());
  Classifier classifier(engine, options);
  note(classifier.description());
  return for_each_group(files, options.batch, [&](const PictureGroup& group) {
    const auto results = classifier.classify(group.views());
    for (std::size_t i = 0; i < results.size(); ++i) {
      print_classes(files[group.numbers[i]], results[i], flags.json);
    }
  });
}

}  // namespace tercel::cli
