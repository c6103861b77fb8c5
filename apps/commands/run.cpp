#include "commands.h"
#include "model_flags.h"
#include "tensor_files.h"
#include "terminal.h"

namespace tercel::cli {

int run_command(CommandLine& line) {
  ModelFlags flags;
  std::vector<std::string> feeds;
  std::string folder;
  flags.declare(line);
  declare_inputs(line, feeds);
  line.add({"-o,--output", "FOLDER", "Where to write an .npy file for each output"}, folder);
  line.add_overwrite();
  flags.declare_shapes(line);
  line.parse();

  const Engine engine = flags.load();
  const std::vector<NamedTensor> tensors = read_inputs(feeds);
  const OutputFiles files(engine, folder, line.guard());
  std::vector<Input> inputs;
  inputs.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) inputs.push_back({name, tensor.view()});
  if (flags.batch > 0 || !flags.shapes.empty()) note("the input files decide the shapes and batch");
  Context context = engine.create_context();
  const std::span<const TensorView> outputs = context.run(inputs);

  const Json reports = files.write(outputs);
  if (flags.json) {
    print(to_line({{"outputs", reports}}));
    return 0;
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Json& file = reports[i]["file"];
    print(text("{}  {} {}{}", engine.outputs()[i].name, to_string(outputs[i].dtype),
               to_string(outputs[i].shape), file.is_null() ? "" : "  " + as_string(file)));
  }
  return 0;
}

}  // namespace tercel::cli
