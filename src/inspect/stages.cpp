#include "inspect/stages.h"

#include <algorithm>

#include "base/strings.h"
#include "graph/remarks.h"
#include "ops/primitive.h"
#include "passes/pipeline.h"

namespace tercel {
namespace {

std::string with_remarks(const Node& node, const Remarks& remarks, const char* indent) {
  std::string lines = text("{}{}\n", indent, print_node(node));
  if (node.outputs.empty() || node.output() == nullptr) return lines;
  for (const std::string& reason : remarks.about(*node.output()))
    lines += text("{}    # {}\n", indent, reason);
  return lines;
}

std::string indented(const std::string& lines) {
  std::string result;
  for (const char letter : lines) {
    if (result.empty() || result.back() == '\n') result += "    | ";
    result += letter;
  }
  return result;
}

std::string print_plan(const Plan& plan, const Remarks& remarks) {
  std::string lines =
      text("{} steps on {}, in an arena of {:.1f} MB\n", plan.steps.size(),
           plan.backend->traits().name, static_cast<double>(plan.arena_bytes) / 1e6);
  for (const Step& step : plan.steps) {
    lines += text("{}: {}", &step - plan.steps.data(),
                  step.kernel             ? step.kernel->name()
                  : is_on_reference(step) ? "the reference"
                                          : "the host");
    if (const Value* output = step.nodes.back()->output(); output != nullptr && output->view) {
      lines += text(" -> buffer {}, {}, strides {}", output->view->buffer,
                    to_string(output->view->dtype), join(output->view->strides, " "));
    }
    lines += "\n";
    for (const Node* node : step.nodes) lines += with_remarks(*node, remarks, "    ");
    for (const auto& body : step.bodies) lines += indented(print_plan(*body, remarks));
  }
  return lines;
}

}  // namespace

CompilerStage parse_stage(std::string_view name) {
  const std::vector<std::string> names{"read", "prepare", "specialise", "lower", "fuse", "plan"};
  const auto found = std::ranges::find(names, name == "specialize" ? "specialise" : name);
  if (found == names.end())
    fail("'{}' is not one of {}{}", name, join(names), suggestion(name, names));
  return static_cast<CompilerStage>(found - names.begin());
}

std::string print_stage(const std::filesystem::path& path, const InspectOptions& options,
                        CompilerStage stage) {
  using enum CompilerStage;
  if (stage == read)
    return in_context(path.string(),
                      [&] { return print_graph(read_model_file(path).model.graph); });
  const Remarks remarks;
  if (stage == plan) {
    LoadedModel loaded(path, options.engine);
    return print_plan(*loaded.program_for(loaded.input_types(options.shapes, options.batch)).plan,
                      remarks);
  }

  const PreparedModel model(path, options.engine);
  if (stage == prepare) return print_graph(model.model().graph);
  const TensorTypes types = model.input_types(options.shapes, options.batch);
  if (stage == specialise) {
    return in_context(model.path(), [&] {
      return print_graph(specialize_for_batch(model.model(), types).graph);
    });
  }
  Graph graph = model.specialize(types).graph;
  if (stage == fuse) in_context(model.path(), [&] { tercel::fuse(graph); });
  return print_graph(graph, [&](const Node& node) { return with_remarks(node, remarks, ""); });
}

}  // namespace tercel
