#include <filesystem>

#include "base/atomic_file.h"
#include "base/json.h"
#include "commands.h"
#include "formats/onnx_writer.h"
#include "model_flags.h"
#include "passes/open_batch.h"
#include "passes/pipeline.h"
#include "terminal.h"

namespace tercel::cli {
namespace {

/// Standard ONNX has no such operators, so they go where its checker allows them.
void move_plugins_to_their_domain(Graph& graph) {
  for (Node& node : graph.nodes()) {
    if (!node.source.op_type.ends_with("_TRT")) continue;
    note(text("{} stays a TensorRT plugin, which other runtimes may lack", node.describe()));
    if (node.source.domain.empty())
      node.source = {node.source.op_type, "TRT", 1, node.source.attributes};
  }
}

bool has_open_batch(const Model& model) {
  return !model.inputs.empty() && model.inputs[0].shape && !model.inputs[0].shape->empty() &&
         !model.inputs[0].shape->front().size;
}

}  // namespace

int convert_command(CommandLine& line) {
  ModelFlags flags;
  std::string output;
  flags.declare_model(line);
  line.add({"-o,--output", "FILE", "The ONNX file to write", true}, output);
  line.parse();

  const std::filesystem::path path = flags.file();
  Model model = in_context(path.string(), [&] {
    Model read = read_model_file(path).model;
    prepare(read);
    return read;
  });
  if (!model.repairs.empty())
    note(text("repaired {}: {}", path.string(), join(model.repairs, "; ")));
  if (!open_batch(model) && !has_open_batch(model)) {
    note(
        "the batch stays fixed, since some node ties it to other sizes; tercel itself runs the "
        "file at any batch");
  }
  redeclare_outputs(model);
  move_plugins_to_their_domain(model.graph);
  write_atomically(output, [&](std::ostream& out) { write_onnx(model, out); });

  const std::size_t nodes = model.graph.nodes().size();
  const Json::Object report{{"file", output},
                            {"nodes", nodes},
                            {"symbolic_batch", has_open_batch(model)},
                            {"repairs", model.repairs}};
  print(flags.json ? Json(report).dump()
                   : text("Wrote {}: {} nodes, {} batch", output, nodes,
                          has_open_batch(model) ? "symbolic" : "fixed"));
  return 0;
}

}  // namespace tercel::cli
