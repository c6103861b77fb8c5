#include "base/atomic_file.h"
#include "base/json.h"
#include "base/stopwatch.h"
#include "commands.h"
#include "picture_flags.h"
#include "terminal.h"

namespace tercel::cli {

int build_command(CommandLine& line) {
  ModelFlags flags;
  std::string output;
  flags.declare(line);
  line.add({"-o,--output", "FILE", "The engine file to write", true}, output);
  line.add_overwrite();
  flags.declare_shapes(line);
  declare_picture_settings(line, flags.options.metadata);
  declare_head_settings(line, flags.options.metadata);
  line.parse();
  guard_engine_file(line.guard(), output, flags.name);
  require_writable(output);

  const Stopwatch watch;
  const Engine engine = flags.load();
  engine.compile(engine.input_shapes(flags.shapes, flags.batch));
  engine.save(output, line.guard().overwrites);

  const double seconds = watch.seconds();
  if (flags.json) {
    const Json report{{"file", output}, {"device", engine.device_name()}, {"build_s", seconds}};
    print(to_line(report));
  } else {
    print(text("Built {} for {} in {:.2f} s", output, engine.device_name(), seconds));
  }
  return 0;
}

}  // namespace tercel::cli
