#include "formats/onnx_writer.h"

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "base/text.h"
#include "formats/onnx/encoder.h"
#include "formats/onnx/schema.h"
#include "graph/body_types.h"
#include "graph/graph_builder.h"

namespace tercel {
namespace {

/// The oldest that has all the element types of an opset, so that old tools read the file too.
Index ir_version_for(Index opset) {
  constexpr std::array opsets_with_new_types{19, 21, 23, 24, 25};
  return 8 + std::ranges::count_if(opsets_with_new_types, [&](Index it) { return it <= opset; });
}

std::span<const Index> body_types_of(const NodeSource& source) {
  const auto found = source.attributes.find(onnx::body_types);
  if (source.op_type != "SequenceMap" || found == source.attributes.end()) return {};
  const auto* types = std::get_if<std::vector<Index>>(&found->second);
  return types != nullptr ? *types : std::span<const Index>();
}

class ModelWriter {
 public:
  void write(const Model& model, std::ostream& out) {
    out_.integer(onnx::model::ir_version, ir_version_for(standard_opset(model.graph)));
    out_.string(onnx::model::producer_name, model.producer);
    out_.message(onnx::model::graph, [&] { write_main_graph(model); });
    opsets_.try_emplace("", 17);
    for (const auto& opset : opsets_) {
      out_.message(onnx::model::opset_import, [&] {
        out_.string(onnx::opset::domain, opset.first);
        out_.integer(onnx::opset::version, opset.second);
      });
    }
    for (const auto& entry : model.metadata) {
      out_.message(onnx::model::metadata_props, [&] {
        out_.string(onnx::entry::key, entry.first);
        out_.string(onnx::entry::value, entry.second);
      });
    }
    out_.write(out);
  }

 private:
  using Names = std::unordered_map<const Value*, std::string>;

  /// Rewrites do not keep names unique, but a file must.
  std::string unique_name(const std::string& wanted) {
    std::string name = wanted;
    while (name.empty() || !taken_.insert(name).second) name = text("{}_{}", wanted, ++renamed_);
    return name;
  }

  /// A constant is written where it is first named, so this is not for use inside a node.
  const std::string& name_of(const Value* value, Names& names) {
    const auto [entry, added] = names.try_emplace(value);
    if (added && value != nullptr) {
      entry->second = unique_name(value->name);
      if (value->constant) out_.tensor(onnx::graph::initializer, entry->second, value->constant);
    }
    return entry->second;
  }

  void write_main_graph(const Model& model) {
    Names names;
    for (std::size_t i = 0; i < model.inputs.size(); ++i) {
      names[model.graph.inputs()[i]] = unique_name(model.inputs[i].name);
      write_declaration(onnx::graph::input, model.inputs[i]);
    }
    std::vector<std::string> output_names;
    for (const Declaration& output : model.outputs) {
      taken_.insert(output_names.emplace_back(output.name));
      write_declaration(onnx::graph::output, output);
    }
    write_nodes(model.graph, output_names, names);
  }

  void write_subgraph(const Graph& graph, const std::vector<std::string>& captured,
                      const NodeSource& owner) {
    Names names;
    const bool is_loop = owner.op_type == "Loop";
    std::span<const Index> types = body_types_of(owner);
    const auto declare = [&](int number, const std::string& name) {
      const Index type = types.empty() ? 0 : types.front();
      if (!types.empty()) types = types.subspan(1);
      write_declaration(number, {name, static_cast<DType>(type), std::nullopt, type != 0});
    };
    const std::size_t own = graph.inputs().size() - captured.size();
    for (std::size_t i = 0; i < graph.inputs().size(); ++i) {
      if (i >= own) {
        names[graph.inputs()[i]] = captured[i - own];
      } else if (is_loop && i < 2) {  // ONNX Runtime infers the types of all others.
        write_declaration(onnx::graph::input,
                          {name_of(graph.inputs()[i], names), i == 0 ? DType::i64 : DType::boolean,
                           std::vector<Dimension>()});
      } else {
        declare(onnx::graph::input, name_of(graph.inputs()[i], names));
      }
    }
    std::vector<std::string> output_names;
    for (const Graph::Output& output : graph.outputs()) {
      declare(onnx::graph::output, output_names.emplace_back(unique_name(output.name)));
    }
    write_nodes(graph, output_names, names);
  }

  void write_nodes(const Graph& graph, const std::vector<std::string>& output_names, Names& names) {
    out_.string(onnx::graph::name, unique_name("graph"));
    for (std::size_t i = 0; i < output_names.size(); ++i) {
      const Value* value = graph.outputs()[i].value;
      if (value->producer != nullptr) names.try_emplace(value, output_names[i]);
    }
    const auto names_of = [&](const std::vector<Value*>& values) {
      std::vector<std::string> result;
      result.reserve(values.size());
      for (const Value* value : values) result.push_back(name_of(value, names));
      return result;
    };
    for (const Node& node : graph.nodes()) {
      Index& opset = opsets_[node.source.domain];
      opset = std::max({opset, node.source.opset, Index{1}});
      const std::vector<std::string> inputs = names_of(node.inputs);
      write_node(node.name, node.source, inputs, names_of(node.outputs));
    }
    // An output that is an input, a constant or another output gets its name from an Identity.
    std::unordered_set<std::string_view> given;
    for (std::size_t i = 0; i < output_names.size(); ++i) {
      const std::string& name = output_names[i];
      const std::string source = name_of(graph.outputs()[i].value, names);
      if (given.insert(name).second && source != name)
        write_node("", {"Identity"}, {source}, {name});
    }
  }

  void write_node(const std::string& name, const NodeSource& source,
                  const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
    out_.message(onnx::graph::node, [&] {
      const auto captured = inputs.end() - static_cast<Index>(source.captures);
      for (auto input = inputs.begin(); input != captured; ++input) {
        out_.string(onnx::node::input, *input);
      }
      for (const std::string& output : outputs) out_.string(onnx::node::output, output);
      // ONNX Runtime refuses two nodes of one name.
      if (node_names_.insert(name).second) out_.string(onnx::node::name, name);
      out_.string(onnx::node::op_type, source.op_type);
      out_.string(onnx::node::domain, source.domain);
      for (const auto& attribute : source.attributes) {
        if (attribute.first == onnx::body_types && !body_types_of(source).empty()) continue;
        out_.message(onnx::node::attribute, [&] {
          out_.string(onnx::attribute::name, attribute.first);
          const int used = write_attribute(attribute.second, {captured, inputs.end()}, source);
          out_.integer(onnx::attribute::type, used - 1);
        });
      }
    });
  }

  /// Returns the number of the field that holds the value.
  int write_attribute(const Attribute& value, const std::vector<std::string>& captured,
                      const NodeSource& owner) {
    namespace field = onnx::attribute;
    if (const auto* real = std::get_if<float>(&value)) {
      out_.real(field::real, *real);
      return field::real;
    }
    if (const auto* integer = std::get_if<Index>(&value)) {
      out_.integer(field::integer, *integer);
      return field::integer;
    }
    if (const auto* string = std::get_if<std::string>(&value)) {
      out_.string(field::string, *string);
      return field::string;
    }
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      out_.tensor(field::tensor, "", *tensor);
      return field::tensor;
    }
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value)) {
      out_.message(field::graph, [&] { write_subgraph(**graph, captured, owner); });
      return field::graph;
    }
    if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
      for (const float real : *reals) out_.real(field::reals, real);
      return field::reals;
    }
    if (const auto* integers = std::get_if<std::vector<Index>>(&value)) {
      for (const Index integer : *integers) out_.integer(field::integers, integer);
      return field::integers;
    }
    for (const std::string& string : std::get<std::vector<std::string>>(value)) {
      out_.string(field::strings, string);
    }
    return field::strings;
  }

  void write_declaration(int number, const Declaration& declared) {
    out_.message(number, [&] {
      out_.string(onnx::value_info::name, declared.name);
      if (!declared.has_dtype) return;
      out_.message(onnx::value_info::type, [&] {
        out_.message(onnx::type::tensor_type, [&] {
          out_.integer(onnx::type::elem_type, static_cast<Index>(declared.dtype));
          if (declared.shape)
            out_.message(onnx::type::shape, [&] { write_shape(*declared.shape); });
        });
      });
    });
  }

  void write_shape(const std::vector<Dimension>& shape) {
    for (const Dimension& dimension : shape) {
      out_.message(onnx::type::dim, [&] {
        if (dimension.size) {
          out_.integer(onnx::type::dim_value, *dimension.size);
        } else if (!dimension.symbol.empty()) {
          out_.string(onnx::type::dim_param, dimension.symbol);
        }
      });
    }
  }

  onnx::Encoder out_;
  std::map<std::string, Index> opsets_;
  std::unordered_set<std::string> taken_;
  std::unordered_set<std::string> node_names_;
  Index renamed_ = 0;
};

}  // namespace

void write_onnx(const Model& model, std::ostream& out) { ModelWriter().write(model, out); }

}  // namespace tercel
