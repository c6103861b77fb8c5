#include "formats/onnx_reader.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "formats/impostor.h"
#include "formats/onnx/attribute_reader.h"
#include "formats/onnx/functions.h"
#include "formats/onnx/message.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/tensor_reader.h"
#include "graph/body_types.h"

namespace tercel {
namespace {

using onnx::Message;
using Opsets = std::map<std::string, Index>;
using AttributeMap = decltype(NodeSource::attributes);

Opsets read_opsets(const std::vector<Message>& imports, Opsets opsets = {}) {
  for (const Message& entry : imports) {
    opsets[onnx::canonical_domain(entry.string(onnx::opset::domain))] =
        entry.integer(onnx::opset::version);
  }
  return opsets;
}

Declaration read_declaration(const Message& info, bool is_input) {
  Declaration declared{info.string(onnx::value_info::name)};
  in_context(text("{} '{}'", is_input ? "input" : "output", declared.name), [&] {
    const Message type = info.message(onnx::value_info::type);
    if (!type.empty() && !type.has(onnx::type::tensor_type)) {
      fail(ErrorKind::unsupported,
           "sequences, maps and optional values are not supported; export with plain tensors");
    }
    const Message tensor = type.message(onnx::type::tensor_type);
    const Index number = tensor.integer(onnx::type::elem_type);
    declared.has_dtype = is_input || number != 0;
    if (declared.has_dtype) declared.dtype = dtype_numbered(number);
    if (!tensor.has(onnx::type::shape)) return;
    declared.shape.emplace();
    Shape least;
    for (const Message& dim : tensor.message(onnx::type::shape).messages(onnx::type::dim)) {
      Dimension& dimension = declared.shape->emplace_back();
      dimension.symbol = dim.string(onnx::type::dim_param);
      const Index size = dim.integer(onnx::type::dim_value);
      // Some exporters write -1 for an open size.
      if (dim.has(onnx::type::dim_value) && size >= 0) dimension.size = size;
      least.push_back(dimension.size.value_or(1));
    }
    if (is_input) element_count(least);  // Refuses a shape that is past the limit.
  });
  return declared;
}

/// Of a graph's inputs, and then of its outputs. 0 where none is declared.
std::vector<Index> element_types(const Message& graph) {
  std::vector<Index> numbers;
  for (const int side : {onnx::graph::input, onnx::graph::output}) {
    for (const Message& info : graph.messages(side)) {
      const Message type = info.message(onnx::value_info::type);
      numbers.push_back(type.message(onnx::type::tensor_type).integer(onnx::type::elem_type));
    }
  }
  return numbers;
}

/// What names mean in one graph, or in one call of a function.
struct Scope {
  Graph* graph = nullptr;
  Opsets opsets;
  AttributeMap arguments;  ///< The attributes of the call.
  std::string prefix;      ///< Keeps the names in different calls apart.
  std::unordered_map<std::string, Value*> values;

  // For a subgraph: the scope of its node, and what that node's subgraphs read from there.
  Scope* outer = nullptr;
  std::vector<Value*>* captured = nullptr;

  void define(const std::string& name, Value* value) {
    if (!values.emplace(name, value).second) {
      fail("the tensor '{}' is defined twice; give each its own name", name);
    }
  }

  Value* find(const std::string& name) {
    if (name.empty()) return nullptr;
    if (const auto known = values.find(name); known != values.end()) return known->second;
    if (outer == nullptr) fail("nothing produces the tensor '{}'; export the model again", name);
    Value* source = outer->find(name);
    if (source == nullptr) return nullptr;
    auto place = std::ranges::find(*captured, source);
    if (place == captured->end()) {
      place = captured->insert(place, source);
      graph->add_input(source->name);
    }
    return values[name] = graph->inputs().end()[place - captured->end()];
  }
};

class ModelReader {
 public:
  ModelReader(const Message& file, onnx::TensorReader tensors)
      : tensors_(std::move(tensors)), functions_(file) {}

  Model read(const Message& file) {
    Model model;
    model.producer = file.string(onnx::model::producer_name);
    for (const Message& entry : file.messages(onnx::model::metadata_props)) {
      model.metadata[entry.string(onnx::entry::key)] = entry.string(onnx::entry::value);
    }
    const Message graph = file.message(onnx::model::graph);
    Scope scope{&model.graph, read_opsets(file.messages(onnx::model::opset_import))};
    read_graph(graph, scope);

    const std::vector<Message> inputs = graph.messages(onnx::graph::input);
    for (const Message& input : inputs) {
      if (scope.values.at(input.string(onnx::value_info::name))->constant) continue;
      model.inputs.push_back(read_declaration(input, true));
    }
    // Before IR version 4 every weight had to be listed so.
    if (model.inputs.size() < inputs.size() && file.integer(onnx::model::ir_version) >= 4) {
      model.repairs.emplace_back("took inputs that have initializers as weights");
    }
    for (const Message& output : graph.messages(onnx::graph::output)) {
      model.outputs.push_back(read_declaration(output, false));
    }
    if (model.outputs.empty()) fail("the model has no outputs; export it again");
    return model;
  }

 private:
  void read_weights(const Message& graph, Scope& scope) {
    for (const int field : {onnx::graph::initializer, onnx::graph::sparse_initializer}) {
      const bool sparse = field == onnx::graph::sparse_initializer;
      for (const Message& weight : graph.messages(field)) {
        const std::string name = (sparse ? weight.message(onnx::sparse_tensor::values) : weight)
                                     .string(onnx::tensor::name);
        const Tensor tensor = in_context(text("weight '{}'", name), [&] {
          return sparse ? tensors_.read_sparse(weight) : tensors_.read(weight);
        });
        // Of two initializers with one name the later wins, as in ONNX Runtime.
        scope.values[name] = scope.graph->add_constant(name, tensor);
      }
    }
  }

  void read_graph(const Message& graph, Scope& scope) {
    read_weights(graph, scope);
    for (const Message& input : graph.messages(onnx::graph::input)) {
      const std::string name = input.string(onnx::value_info::name);
      if (scope.values.contains(name) && scope.values[name]->constant) continue;
      scope.define(name, scope.graph->add_input(name));
    }
    if (scope.captured != nullptr) {
      for (const Value* source : *scope.captured) scope.graph->add_input(source->name);
    }
    read_nodes(graph.messages(onnx::graph::node), scope, {});
    for (const Message& output : graph.messages(onnx::graph::output)) {
      const std::string name = output.string(onnx::value_info::name);
      Value* value = scope.find(name);
      if (value == nullptr) fail("an output has no name; export the model again");
      scope.graph->add_output(name, value);
    }
  }

  /// `results` holds values that exist already: those that a function gives to its caller.
  void read_nodes(const std::vector<Message>& nodes, Scope& scope,
                  std::map<std::string, Value*> results) {
    nodes_read_ += nodes.size();
    // Nodes may be out of order, so all outputs are defined before any input is looked up.
    for (const Message& node : nodes) {
      for (const std::string& name : node.strings(onnx::node::output)) {
        if (name.empty()) continue;
        const auto result = results.extract(name);
        scope.define(name, result ? result.mapped() : scope.graph->add_value(scope.prefix + name));
      }
    }
    if (!results.empty()) fail("nothing produces the output '{}'", results.begin()->first);
    for (const Message& node : nodes) read_node(node, scope);
  }

  void read_node(const Message& message, Scope& scope) {
    Node node{message.string(onnx::node::name),
              {message.string(onnx::node::op_type),
               onnx::canonical_domain(message.string(onnx::node::domain))}};
    if (!node.name.empty()) node.name.insert(0, scope.prefix);
    node.source.opset = scope.opsets[node.source.domain];
    for (const std::string& name : message.strings(onnx::node::output)) {
      node.outputs.push_back(scope.find(name));
    }
    const Message* function = functions_.called_by(message);
    const bool is_constant =
        function == nullptr && node.source.op_type == "Constant" && node.source.domain.empty();
    in_context(node.describe(), [&] {
      for (const std::string& name : message.strings(onnx::node::input)) {
        node.inputs.push_back(scope.find(name));
      }
      read_attributes(message.messages(onnx::node::attribute), scope, node);
      if (is_constant) {
        if (node.outputs.size() != 1 || node.output() == nullptr) fail("it must have one output");
        node.output()->constant = onnx::constant_of(node.source);
        node.output()->type = node.output()->constant.type();
      }
    });
    if (function != nullptr) {
      inline_call(*function, node, scope);
    } else if (!is_constant) {
      scope.graph->add_node(std::move(node));
    }
  }

  void inline_call(const Message& function, Node& call, Scope& caller) {
    // Every name inside starts with that of the call, so it must be short.
    constexpr std::size_t longest_name = 256;
    const bool is_named = !call.name.empty() && call.name.size() <= longest_name;
    Node defaults;
    read_attributes(function.messages(onnx::function::defaults), caller, defaults);
    call.source.attributes.merge(defaults.source.attributes);
    Scope scope{caller.graph,
                read_opsets(function.messages(onnx::function::opset_import), caller.opsets),
                call.source.attributes,
                is_named ? call.name + "/" : text("{:.64}_{}/", call.source.op_type, nodes_read_)};
    const std::vector<std::string> inputs = function.strings(onnx::function::input);
    for (std::size_t i = 0; i < inputs.size(); ++i) scope.define(inputs[i], call.input(i));

    const std::vector<std::string> outputs = function.strings(onnx::function::output);
    std::map<std::string, Value*> results;
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i] == nullptr) continue;
      if (i >= outputs.size() || !results.emplace(outputs[i], call.outputs[i]).second) {
        fail("{}: the function has no output {} of its own", call.describe(), i);
      }
    }
    read_nodes(function.messages(onnx::function::node), scope, results);
  }

  void read_attributes(const std::vector<Message>& attributes, Scope& scope, Node& node) {
    std::vector<Value*> captured;
    std::vector<std::pair<std::shared_ptr<Graph>, std::size_t>> subgraphs;
    for (const Message& attribute : attributes) {
      const std::string name = attribute.string(onnx::attribute::name);
      if (const auto reference = attribute.bytes(onnx::attribute::reference); !reference.empty()) {
        const auto argument = scope.arguments.find(reference);
        if (argument != scope.arguments.end()) node.source.attributes[name] = argument->second;
      } else if (attribute.has(onnx::attribute::graph)) {
        const auto graph = std::make_shared<Graph>();
        Scope inner{graph.get(), scope.opsets, scope.arguments, scope.prefix,
                    {},          &scope,       &captured};
        read_graph(attribute.message(onnx::attribute::graph), inner);
        subgraphs.emplace_back(graph, captured.size());
        node.source.attributes[name] = graph;
        if (node.source.op_type == "SequenceMap") {
          node.source.attributes[onnx::body_types] =
              element_types(attribute.message(onnx::attribute::graph));
        }
      } else {
        node.source.attributes[name] = in_context(text("attribute '{}'", name), [&] {
          return onnx::read_attribute(attribute, tensors_);
        });
      }
    }
    // Each subgraph takes all of the node's captures, after its own inputs.
    for (auto& [graph, taken] : subgraphs) {
      while (taken < captured.size()) graph->add_input(captured[taken++]->name);
    }
    node.inputs.insert(node.inputs.end(), captured.begin(), captured.end());
    node.source.captures = captured.size();
  }

  onnx::TensorReader tensors_;
  onnx::Functions functions_;
  std::size_t nodes_read_ = 0;
};

Model read_model(std::string_view bytes, onnx::TensorReader tensors) {
  refuse_impostor(bytes);
  const Message file(bytes);
  if (!file.has(onnx::model::graph) || !file.has(onnx::model::opset_import)) {
    fail("it has no graph or no opset: it is truncated, or not an ONNX model; export it again");
  }
  return ModelReader(file, std::move(tensors)).read(file);
}

}  // namespace

Model read_onnx(const std::filesystem::path& path) {
  const auto file = MappedFile::open(path);
  return read_model(file->chars(), {file, path});
}

Model read_onnx(const std::shared_ptr<const MappedFile>& file, std::span<const std::byte> bytes) {
  return read_model({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, {file, {}});
}

}  // namespace tercel
