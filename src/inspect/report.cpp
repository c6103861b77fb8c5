// An inspection as text and as JSON.

#include <algorithm>

#include "base/text.h"
#include "dla/rewrites.h"
#include "inspect/inspection.h"

namespace tercel {
namespace {

using Findings = std::vector<Inspection::Finding>;

/// The outputs, with the shapes that were inferred where there are any.
std::vector<Declaration> true_outputs(const Inspection& inspection) {
  std::vector<Declaration> outputs = inspection.model.outputs;
  for (std::size_t i = 0; inspection.has_shapes && i < outputs.size(); ++i) {
    const Value& value = *inspection.model.graph.outputs()[i].value;
    outputs[i] = dla::declare(outputs[i].name, value, outputs[i]);
  }
  return outputs;
}

Json ports_as_json(const std::vector<Declaration>& ports) {
  Json items = Json::array();
  for (const Declaration& port : ports) {
    Shape sizes;
    for (const Dimension& axis : port.shape.value_or(std::vector<Dimension>()))
      sizes.push_back(axis.size.value_or(-1));
    items.push_back({{"name", port.name},
                     {"dtype", std::string(to_string(port.dtype))},
                     {"shape", port.shape ? Json(sizes) : Json()}});
  }
  return items;
}

Json findings_as_json(const Findings& findings, const char* detail) {
  Json items = Json::array();
  for (const auto& finding : findings) {
    items.push_back(
        {{"node", finding.node}, {"operator", finding.op_type}, {detail, finding.detail}});
  }
  return items;
}

Json plan_as_json(const dla::Plan& plan) {
  Json fallbacks = Json::array();
  for (const dla::Fallback& fallback : plan.fallbacks) {
    Json rules = Json::array();
    for (const dla::Rule* rule : fallback.rules) {
      rules.push_back(
          {{"id", rule->id}, {"remedy", rule->remedy}, {"confirmed", rule->is_confirmed}});
    }
    fallbacks.push_back({{"node", fallback.node->name},
                         {"operator", fallback.node->source.op_type},
                         {"reason", fallback.reason()},
                         {"rules", rules}});
  }
  Json members = Json::array();
  for (const std::vector<const Node*>& subgraph : plan.subgraphs) {
    Json names = Json::array();
    for (const Node* node : subgraph) names.emplace_back(node->name);
    members.emplace_back(names);
  }
  return {{"chip", dla::name_of(plan.chip)},
          {"subgraphs", plan.subgraphs.size()},
          {"subgraph_nodes", members},
          {"fallbacks", fallbacks}};
}

/// A line for each kind of finding, with the first node that has it.
std::vector<std::string> grouped(const Findings& findings) {
  std::map<std::string, std::vector<std::string>> nodes;
  for (const auto& finding : findings)
    nodes[text("{}: {}", finding.op_type, finding.detail)].push_back(finding.node);
  std::vector<std::string> lines;
  lines.reserve(nodes.size());
  for (const auto& [kind, names] : nodes) {
    lines.push_back(text("{} (node '{}'{})", kind, names.front(),
                         names.size() > 1 ? text(" and {} more", names.size() - 1) : ""));
  }
  return lines;
}

std::string operator_counts(const Graph& graph) {
  std::map<std::string, int> counts;
  for (const Node& node : graph.nodes()) ++counts[node.source.op_type];
  std::vector<std::pair<std::string, int>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, int>::second);
  std::vector<std::string> items;
  items.reserve(sorted.size());
  for (const auto& [name, count] : sorted) items.push_back(text("{} {}", count, name));
  return join(items);
}

}  // namespace

std::string to_text(const Inspection& inspection) {
  std::vector<std::string> lines;
  const auto add = [&](const char* label, const std::vector<std::string>& values) {
    for (const std::string& value : values)
      lines.push_back(text("{:<13}{}", std::exchange(label, ""), printable(value)));
  };
  const auto megabytes = [](Index bytes) {
    return text("{:.1f} MB", static_cast<double>(bytes) / 1e6);
  };
  const Model& model = inspection.model;
  add("Model", {model.producer.empty() ? inspection.file
                                       : text("{}, from {}", inspection.file, model.producer)});
  for (const Declaration& input : model.inputs)
    add("Input", {text("{}  {}", input.name, to_string(input))});
  for (const Declaration& output : true_outputs(inspection))
    add("Output", {text("{}  {}", output.name, to_string(output))});
  add("Task",
      {inspection.head.empty() ? inspection.task
                               : text("{}, with the head {}", inspection.task, inspection.head)});
  add("Nodes", {text("{}: {}", model.graph.nodes().size(), operator_counts(model.graph))});
  add("Parameters", {text("{:.2f} million, {}", static_cast<double>(inspection.parameters) / 1e6,
                          megabytes(inspection.weight_bytes))});
  if (inspection.has_shapes) {
    add("Arithmetic", {text("{:.2f} GFLOP", inspection.flops / 1e9)});
    add("Memory", {text("about {}, of which {} are activations",
                        megabytes(inspection.weight_bytes + inspection.activation_bytes),
                        megabytes(inspection.activation_bytes))});
  }
  add("Repairs", model.repairs);
  add("Baked batch", grouped(inspection.baked_batch));
  add("Unsupported", grouped(inspection.unsupported));
  if (!inspection.obstacle.empty() && inspection.unsupported.empty())
    add("Problem", {inspection.obstacle});
  if (inspection.dla) lines.push_back("\n" + dla::describe(*inspection.dla));
  return join(lines, "\n");
}

Json to_json(const Inspection& inspection) {
  const auto if_known = [&](const Json& value) { return inspection.has_shapes ? value : Json(); };
  const auto unless_empty = [](const std::string& value) {
    return value.empty() ? Json() : Json(value);
  };
  return {{"inputs", ports_as_json(inspection.model.inputs)},
          {"outputs", ports_as_json(true_outputs(inspection))},
          {"task", inspection.task},
          {"head", unless_empty(inspection.head)},
          {"nodes", inspection.model.graph.nodes().size()},
          {"parameters", inspection.parameters},
          {"weight_bytes", inspection.weight_bytes},
          {"gflop", if_known(inspection.flops / 1e9)},
          {"activation_bytes", if_known(inspection.activation_bytes)},
          {"repairs", inspection.model.repairs},
          {"baked_batch", findings_as_json(inspection.baked_batch, "target")},
          {"unsupported", findings_as_json(inspection.unsupported, "reason")},
          {"problem", unless_empty(inspection.obstacle)},
          {"dla", inspection.dla ? plan_as_json(*inspection.dla) : Json()}};
}

}  // namespace tercel
