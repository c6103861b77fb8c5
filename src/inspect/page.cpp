// The page of an inspection. Graphviz sees nothing of the model's own text but operators' letters
// and digits. Names reach the page as JSON, and the script shows them as text.

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "inspect/graph_drawing.h"
#include "inspect/inspection.h"
#include "ops/onnx/attributes.h"
#include "ops/reference.h"

namespace tercel {
namespace {

constexpr const char* page_template =
#include "page.html.inc"
    ;

/// The page of a larger graph would be of little use.
constexpr std::size_t most_nodes = 5000;

std::string describe_value(const Value* value) {
  if (value == nullptr) return "(left out)";
  return text("{}  {}{}", value->name, value->type ? to_string(*value->type) : "",
              value->constant ? ", constant" : "");
}

std::string describe_attribute(const Node& node, const std::string& name, const Attribute& value) {
  if (const auto* string = std::get_if<std::string>(&value)) return *string;
  if (const auto* strings = std::get_if<std::vector<std::string>>(&value)) return join(*strings);
  if (std::holds_alternative<std::shared_ptr<const Graph>>(value)) return "a subgraph";
  const Tensor numbers = onnx::Attributes(node.source, 0).tensor(name);
  if (numbers.size() > 16) return to_string(numbers.type());
  return is_float(numbers.dtype()) ? join(numbers.to_vector<float>()) : join(integers(numbers));
}

class Page {
 public:
  explicit Page(const Inspection& inspection) : inspection_(inspection) {
    const Graph& graph = inspection.model.graph;
    for (const Value* input : graph.inputs()) {
      makers_[input] = add_box(
          "Input", {{"name", input->name},
                    {"kind", "port"},
                    {"rows", Json::array({Json::array({"tensor", describe_value(input)})})}});
    }
    for (const Node& node : graph.nodes()) {
      const std::size_t box = add_box(node.source.op_type, describe(node));
      for (const Value* output : node.outputs) makers_[output] = box;
      for (const Value* input : node.inputs) edges_.emplace_back(input, box);
    }
    for (const auto& [name, value] : graph.outputs()) {
      edges_.emplace_back(
          value,
          add_box("Output",
                  {{"name", name},
                   {"kind", "port"},
                   {"rows", Json::array({Json::array({"tensor", describe_value(value)})})}}));
    }
  }

  Json boxes() const { return boxes_; }

  std::string drawing() const {
    GraphDrawing drawing{labels_};
    for (const auto& [value, reader] : edges_) {
      if (value == nullptr || !makers_.contains(value) || makers_.at(value) >= reader) continue;
      drawing.arrows.push_back(
          {makers_.at(value), reader, value->type ? to_string(value->shape()) : ""});
    }
    return drawing.to_svg();
  }

 private:
  std::size_t add_box(std::string label, Json details) {
    details["operator"] = label;
    std::ranges::replace_if(label, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
    if (details.contains("us")) label += text("\\n{:.0f} us", as_number(details["us"]));
    labels_.push_back(std::move(label));
    boxes_.push_back(std::move(details));
    return boxes_.size() - 1;
  }

  Json describe(const Node& node) const {
    Json details{{"name", node.name}};
    Json rows = Json::array();
    const auto add_row = [&](const std::string& key, const std::string& value) {
      rows.emplace_back(Json::array({key, value}));
    };
    const char* kind = "plain";
    if (const auto& plan = inspection_.dla) {
      for (std::size_t i = 0; i < plan->subgraphs.size(); ++i) {
        if (std::ranges::count(plan->subgraphs[i], &node) == 0) continue;
        kind = i % 2 == 0 ? "dla" : "dla-next";
        add_row("runs on", text("DLA, in subgraph {}", i + 1));
      }
      if (const auto found = std::ranges::find(plan->fallbacks, &node, &dla::Fallback::node);
          found != plan->fallbacks.end()) {
        kind = "fallback";
        add_row("runs on", "the GPU: " + found->reason());
        add_row("remedy", found->rules.front()->remedy);
      }
    }
    for (const auto& finding : inspection_.unsupported) {
      if (finding.node != node.name) continue;
      kind = "fallback";
      add_row("unsupported", finding.detail);
    }
    if (const auto found = inspection_.fused_into.find(node.name);
        found != inspection_.fused_into.end()) {
      details["fused"] = found->second;
      add_row("fused into", found->second);
    }
    if (const auto found = inspection_.seconds.find(node.name);
        found != inspection_.seconds.end()) {
      details["us"] = found->second * 1e6;
      add_row("time", text("{:.1f} us", found->second * 1e6));
    }
    for (const Value* input : node.inputs) add_row("input", describe_value(input));
    for (const Value* output : node.outputs) add_row("output", describe_value(output));
    for (const auto& [name, value] : node.source.attributes)
      add_row(name, describe_attribute(node, name, value));
    details["kind"] = kind;
    details["rows"] = rows;
    return details;
  }

  const Inspection& inspection_;
  Json boxes_ = Json::array();
  std::vector<std::string> labels_;
  std::unordered_map<const Value*, std::size_t> makers_;
  std::vector<std::pair<const Value*, std::size_t>> edges_;
};

}  // namespace

std::string to_html(const Inspection& inspection) {
  const std::size_t nodes = inspection.model.graph.nodes().size();
  if (nodes > most_nodes)
    fail("a graph of {} nodes is past the limit of {} for --html", nodes, most_nodes);
  const Page page(inspection);
  const Json data{
      {"file", inspection.file}, {"summary", to_text(inspection)}, {"boxes", page.boxes()}};
  std::string escaped;  // So that no name can end the script element.
  for (const char c : to_line(data))
    escaped += c == '<' ? std::string("\\u003c") : std::string(1, c);

  // The data's place is the later, so filling it first leaves nothing of it to be searched.
  std::string html = page_template;
  for (const auto& [mark, contents] :
       {std::pair{std::string("{{data}}"), escaped}, {"{{graph}}", page.drawing()}}) {
    html.replace(html.find(mark), mark.size(), contents);
  }
  return html;
}

}  // namespace tercel
