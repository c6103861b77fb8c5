#include <filesystem>
#include <set>

#include "base/atomic_file.h"
#include "base/json.h"
#include "commands.h"
#include "dla/plan.h"
#include "dla/rewrites.h"
#include "formats/onnx_writer.h"
#include "model_flags.h"
#include "passes/open_batch.h"
#include "passes/raise_opset.h"
#include "terminal.h"

namespace tercel::cli {
namespace {

/// Standard ONNX has no such operators, so they go where its checker allows them.
void move_plugins_to_their_domain(Graph& graph) {
  for (Node& node : graph.nodes()) {
    if (!node.source.op_type.ends_with("_TRT") || !node.source.domain.empty()) continue;
    node.source = {node.source.op_type, "TRT", 1, node.source.attributes};
  }
}

bool has_open_batch(const Model& model) {
  return !model.inputs.empty() && model.inputs[0].shape && !model.inputs[0].shape->empty() &&
         !model.inputs[0].shape->front().size;
}

void write_model(Model& model, const std::filesystem::path& path) {
  move_plugins_to_their_domain(model.graph);
  write_atomically(path, [&](std::ostream& out) { write_onnx(model, out); });
}

Model for_dla(const ModelFlags& flags, dla::Chip chip) {
  const PreparedModel loaded = flags.prepare();
  const TensorTypes types = loaded.input_types(flags.shapes, flags.batch);
  Model model = in_context(loaded.path(), [&] {
    return dla::rewrite_for(with_batch_of(loaded.model(), types), types, chip);
  });
  model.repairs = loaded.model().repairs;
  note(dla::describe(dla::plan_for(model.graph, chip)));
  return model;
}

Model with_open_batch(const ModelFlags& flags) {
  Model model = flags.prepare().model().clone();
  if (!open_batch(model) && !has_open_batch(model)) {
    note(
        "the batch stays fixed, since some node ties it to other sizes; tercel itself runs the "
        "file at any batch");
  }
  raise_opset_for_others(model);
  redeclare_outputs(model);
  return model;
}

}  // namespace

int convert_command(CommandLine& line) {
  ModelFlags flags;
  std::string output;
  std::optional<dla::Chip> chip;
  bool splits = false;
  flags.declare_model(line);
  line.add_output({"-o,--output", "FILE", "The ONNX file to write", true}, output);
  line.add({"--for-dla", "CHIP", "Fix its shapes and rewrite it for the DLA of xavier or orin"},
           [&](const std::string& name) { chip = dla::parse_chip(name); });
  line.add_flag("--split", "With --for-dla, also write FILE's body and head apart", splits);
  flags.declare_shapes(line);
  line.parse();
  if (!chip && (splits || flags.batch > 0 || !flags.shapes.empty()))
    throw UsageError("--split, --batch and --shape need --for-dla");
  const std::string body = std::filesystem::path(output).replace_extension("body.onnx");
  const std::string head = std::filesystem::path(output).replace_extension("head.onnx");
  if (splits) line.guard().writes(body), line.guard().writes(head);

  Model model = chip ? for_dla(flags, *chip) : with_open_batch(flags);
  std::set<std::string> foreign;
  for (const Node& node : model.graph.nodes()) {
    if (node.source.op_type.ends_with("_TRT")) {
      note(text("{} stays a TensorRT plugin, which other runtimes may lack", node.describe()));
    } else if (!node.source.domain.empty()) {
      foreign.insert(text("{} of domain {}", node.source.op_type, node.source.domain));
    }
  }
  if (!foreign.empty()) note(text("it keeps {}, which other runtimes may lack", join(foreign)));
  std::optional<dla::Halves> halves;
  if (splits) halves = dla::split(model, *chip);
  write_model(model, output);
  std::vector<std::string> files{output};
  if (halves) write_model(halves->body, files.emplace_back(body));
  if (halves && halves->head) write_model(*halves->head, files.emplace_back(head));

  const std::size_t nodes = model.graph.nodes().size();
  const Json report{{"files", files},
                    {"nodes", nodes},
                    {"symbolic_batch", has_open_batch(model)},
                    {"repairs", model.repairs}};
  print(flags.json ? to_line(report)
                   : text("Wrote {}: {} nodes, {} batch", join(files), nodes,
                          has_open_batch(model) ? "symbolic" : "fixed"));
  return 0;
}

}  // namespace tercel::cli
