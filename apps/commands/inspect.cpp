#include <ostream>

#include "base/atomic_file.h"
#include "commands.h"
#include "inspect/stages.h"
#include "model_flags.h"
#include "terminal.h"

namespace tercel::cli {

int inspect_command(CommandLine& line) {
  ModelFlags flags;
  InspectOptions options;
  std::string page;
  flags.declare(line);
  flags.declare_shapes(line);
  line.add({"--dla", "CHIP", "Plan it for the DLA of xavier or orin"},
           [&](const std::string& name) { options.chip = dla::parse_chip(name); });
  line.add_output({"--html", "FILE", "Write a page with the graph"}, page);
  line.add_flag("--profile", "Run it, and put each layer's time on the page", options.profile);
  std::optional<CompilerStage> stage;
  line.add(
      {"--stage", "NAME", "Print the graph after read, prepare, specialise, lower, fuse or plan"},
      [&](const std::string& name) { stage = parse_stage(name); });
  line.parse();
  if (stage && (options.chip || flags.json || !page.empty()))
    throw UsageError("--stage goes with none of --dla, --html and --json");
  if (options.profile && page.empty())
    throw UsageError("--profile needs --html; `tercel bench --profile` prints a table");

  options.engine = flags.options;
  options.shapes = flags.shapes;
  options.batch = flags.batch;
  if (stage) {
    print(trim(print_stage(flags.file(), options, *stage)));
    return 0;
  }
  const Inspection inspection = inspect(flags.file(), options);
  if (!page.empty()) {
    const std::string html = to_html(inspection);
    write_atomically(page, [&](std::ostream& out) { out << html; });
  }
  print(flags.json ? to_line(to_json(inspection)) : to_text(inspection));
  return 0;
}

}  // namespace tercel::cli
