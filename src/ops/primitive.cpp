#include "ops/primitive.h"

#include <algorithm>

#include "base/text.h"

namespace tercel {
namespace {

std::string list_values(const std::vector<Value*>& values, bool with_types) {
  std::vector<std::string> items;
  for (const Value* value : values) {
    items.push_back(value == nullptr ? "-" : value->constant ? "constant" : value->name);
    if (value != nullptr && value->type && (with_types || value->constant)) {
      items.back() += text(" [{}]", to_string(*value->type));
    }
  }
  return join(items);
}

}  // namespace

bool all_types_are(const Node& node, bool (*test)(DType)) {
  const auto passes = [&](const Value* value) { return value == nullptr || test(value->dtype()); };
  return std::ranges::all_of(node.inputs, passes) && std::ranges::all_of(node.outputs, passes);
}

bool Primitive::has_kernels_for(const Node& node) const {
  return all_types_are(node, is_kernel_float);
}

std::string print_node(const Node& node) {
  const auto* primitive = node.as<Primitive>();
  return printable(text("{} = {} ({})", list_values(node.outputs, true),
                        primitive != nullptr ? primitive->describe() : node.source.op_type,
                        list_values(node.inputs, false)));
}

std::string print_graph(const Graph& graph,
                        const std::function<std::string(const Node&)>& lines_for) {
  std::string lines = printable(text("inputs: {}", list_values(graph.inputs(), true))) + "\n";
  for (const Node& node : graph.nodes())
    lines += lines_for ? lines_for(node) : print_node(node) + "\n";
  std::vector<Value*> outputs;
  for (const Graph::Output& output : graph.outputs()) outputs.push_back(output.value);
  return lines + printable(text("outputs: {}", list_values(outputs, false))) + "\n";
}

}  // namespace tercel
