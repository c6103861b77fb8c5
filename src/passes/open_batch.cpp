#include "passes/open_batch.h"

#include <algorithm>
#include <unordered_map>

#include "ops/interpreter.h"
#include "ops/reference.h"
#include "passes/batch.h"
#include "passes/carry_batch.h"
#include "passes/folding.h"
#include "passes/pipeline.h"

namespace tercel {
namespace {

/// The declared inputs, with `batch` for each open first size and `size` for other open sizes.
std::optional<TensorTypes> declared_types(const Model& model, Index batch,
                                          std::optional<Index> size) {
  TensorTypes types;
  for (const Declaration& input : model.inputs) {
    if (!input.shape) return std::nullopt;
    Shape& shape = types.emplace_back(TensorType{input.dtype}).shape;
    for (const Dimension& dimension : *input.shape) {
      if (!dimension.size && !shape.empty() && !size) return std::nullopt;
      shape.push_back(dimension.size.value_or(shape.empty() ? batch : *size));
    }
  }
  return types;
}

/// The graph for those inputs. Nothing if the model does not take them.
std::optional<Graph> try_specialize(const Model& model, Index batch,
                                    std::optional<Index> size = {}) {
  const std::optional<TensorTypes> types = declared_types(model, batch, size);
  try {
    return types ? std::optional(specialize(model.graph, *types)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Where the inputs say "any batch" and the nodes mean one, makes the inputs say so too.
void declare_hidden_batch(Model& model) {
  const std::optional<TensorTypes> types = declared_types(model, 1, std::nullopt);
  std::optional<Index> hidden;
  try {
    if (types) hidden = specialize_for_batch(model, *types).hidden_batch;
  } catch (const Error&) {
    // It runs at no batch, which whoever compiles it is told.
  }
  for (Declaration& input : model.inputs) {
    if (hidden && !input.shape->empty() && !input.shape->front().size)
      input.shape->front() = {hidden};
  }
}

bool is_constant(const Value* value) { return value != nullptr && value->constant; }

/// Rewrites the constant targets of Reshape and Resize nodes so that they leave the batch open.
/// `traced` is the same graph, specialised for the batch that it was exported with.
void open_targets(Graph& graph, const Graph& traced) {
  std::unordered_map<std::string, const Node*> twins;
  for (const Node& node : traced.nodes()) {
    if (node.output() != nullptr && node.has_fixed_types()) twins[node.output()->name] = &node;
  }
  for (Node& node : graph.nodes()) {
    const auto twin = node.output() != nullptr ? twins.find(node.output()->name) : twins.end();
    if (twin == twins.end() || twin->second->source.op_type != node.source.op_type) continue;
    Shape shape = twin->second->output()->shape();
    if (node.source.op_type == "Reshape" && is_constant(node.input(1)) && !shape.empty()) {
      shape[0] = -1;
      graph.set_input(node, 1,
                      graph.add_constant("shape", Tensor::from({std::ssize(shape)}, shape)));
    } else if (node.source.op_type == "Resize" && is_constant(node.input(3)) &&
               node.input(3)->size() == std::ssize(shape)) {
      std::vector<float> scales;
      bool is_exact = true;
      for (const Index size : twin->second->input(0)->shape()) {
        const Index target = shape[scales.size()];
        scales.push_back(static_cast<float>(target) / static_cast<float>(size));
        is_exact = is_exact && static_cast<double>(scales.back()) * size == target;
      }
      if (!is_exact) continue;
      Value* factors = graph.add_constant("scales", Tensor::from({std::ssize(scales)}, scales));
      graph.set_inputs(node, {node.input(0), node.input(1), factors});
    }
  }
}

/// A constant that holds one copy for each traced image keeps one, which broadcasts to any batch.
void drop_repeats(Graph& graph, Index traced_batch) {
  for (Node& node : graph.nodes()) {
    if (traced_batch < 2 || !node.is_one_of("Add Sub Mul Div MatMul Where")) continue;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Value* x = node.input(i);
      if (!is_constant(x) || x->rank() < 3 || x->shape()[0] != traced_batch) continue;
      const auto bytes = x->constant.bytes();
      if (!std::equal(bytes.begin() + std::ssize(bytes) / traced_batch, bytes.end(), bytes.begin()))
        continue;
      graph.set_input(node, i, Builder(graph, node).slice(node.input(i), 0, 0, 1));
    }
  }
}

bool keeps_images_apart(const Model& model, const std::vector<bool>& batched, Index batch) {
  std::optional<Graph> graph = try_specialize(model, batch);
  if (!graph || !std::ranges::all_of(graph->nodes(), &Node::has_fixed_types)) return false;
  expand_to_primitives(*graph);
  return carry_batch(*graph, batched, batch, 1).has_value();
}

/// The outputs' types in one run, for those whose shapes depend on the data. Only the nodes behind
/// such shapes run, with zeros for all else. Empty if they do not take those.
TensorTypes output_types_on_zeros(const Graph& specialised) {
  std::unordered_map<const Value*, Tensor> found;
  const auto tensor_of = [&](const Value* value) {
    if (value == nullptr) return Tensor();
    return value->constant ? value->constant : value->type ? Tensor(*value->type) : found.at(value);
  };
  try {
    for (const Node& node : specialised.nodes()) {
      if (node.has_fixed_types()) continue;
      std::vector<Tensor> inputs;
      inputs.reserve(node.inputs.size());
      for (const Value* input : node.inputs) inputs.push_back(tensor_of(input));
      const std::vector<Tensor> results = run_node(node, std::move(inputs));
      for (std::size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i) {
        found[node.outputs[i]] = results[i];
      }
    }
  } catch (const Error&) {
    return {};
  }
  TensorTypes types;
  for (const auto& [name, value] : specialised.outputs()) types.push_back(tensor_of(value).type());
  return types;
}

void declare_untyped(std::vector<Declaration>& outputs, const Graph& specialised) {
  std::optional<TensorTypes> on_zeros;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].has_dtype) continue;
    std::optional<TensorType> type = specialised.outputs()[i].value->type;
    if (!type && !on_zeros) on_zeros = output_types_on_zeros(specialised);
    if (!type && !on_zeros->empty()) type = (*on_zeros)[i];
    if (type) outputs[i] = {outputs[i].name, type->dtype, std::vector<Dimension>(type->rank())};
  }
}

/// Stand for open sizes, where only what they do not decide is wanted.
constexpr Index small_side = 224;
constexpr Index large_side = 1024;

}  // namespace

std::vector<Declaration> typed_outputs(const Model& prepared) {
  std::vector<Declaration> outputs = prepared.outputs;
  if (std::ranges::all_of(outputs, &Declaration::has_dtype)) return outputs;
  if (const auto graph = try_specialize(prepared, 1, small_side)) declare_untyped(outputs, *graph);
  return outputs;
}

bool open_batch(Model& prepared) {
  declare_hidden_batch(prepared);
  const std::optional<Graph> traced = try_specialize(prepared, 1);
  if (!traced || prepared.inputs.empty()) return false;
  const auto& inputs = traced->inputs();
  const Value* main = *std::ranges::max_element(inputs, {}, &Value::rank);
  if (main->rank() == 0 || !may_be_batch(main->shape()[0], main->rank())) return false;

  Model open{prepared.graph.clone(), prepared.inputs};
  std::vector<bool> batched;
  for (const Value* input : inputs) {
    batched.push_back(input->rank() > 0 && input->shape()[0] == main->shape()[0]);
    if (batched.back()) open.inputs[batched.size() - 1].shape->front() = {std::nullopt, "batch"};
  }
  open_targets(open.graph, *traced);
  drop_repeats(open.graph, main->shape()[0]);
  // Two batches with no common factor, so that no other size can pass for the batch.
  if (!keeps_images_apart(open, batched, 5) || !keeps_images_apart(open, batched, 7)) return false;
  prepared.graph = std::move(open.graph);
  prepared.inputs = std::move(open.inputs);
  return true;
}

Model with_batch_of(const Model& prepared, const TensorTypes& inputs) {
  Model model = prepared.clone();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    check_item(prepared.inputs[i], inputs[i]);
    if (!model.inputs[i].shape || inputs[i].rank() == 0) continue;
    const std::optional<Index> declared = model.inputs[i].shape->front().size;
    if (declared.value_or(1) == inputs[i].shape[0] || open_batch(model) || !declared) continue;
    fail("its nodes are tied to a batch of {}; use that here, or export the model again",
         *declared);
  }
  return model;
}

void redeclare_outputs(Model& prepared) {
  const auto is_closed = [](const Declaration& input) {
    return input.shape && std::ranges::all_of(*input.shape, [](const Dimension& axis) {
             return axis.size.has_value();
           });
  };
  // A size is fixed if it is the same for two very different inputs.
  constexpr Index batch = 7;
  const std::optional<Graph> one = try_specialize(prepared, 1, small_side);
  const std::optional<Graph> other = try_specialize(prepared, batch, large_side);
  for (std::size_t i = 0; i < prepared.outputs.size(); ++i) {
    Declaration& declared = prepared.outputs[i];
    const std::optional<TensorType> a = one ? one->outputs()[i].value->type : std::nullopt;
    const std::optional<TensorType> b = other ? other->outputs()[i].value->type : std::nullopt;
    if (a && b && a->rank() == b->rank()) {
      declared.dtype = a->dtype;
      declared.has_dtype = true;
      declared.shape.emplace(a->rank());
      for (Index axis = 0; axis < a->rank(); ++axis) {
        Dimension& dimension = (*declared.shape)[axis];
        if (a->shape[axis] == b->shape[axis]) dimension.size = a->shape[axis];
      }
      const auto& first = prepared.inputs.empty() ? std::nullopt : prepared.inputs.front().shape;
      if (a->rank() > 0 && a->shape[0] == 1 && b->shape[0] == batch && first && !first->empty()) {
        declared.shape->front().symbol = first->front().symbol;
      }
    } else if (declared.shape && !std::ranges::all_of(prepared.inputs, is_closed)) {
      for (Dimension& dimension : *declared.shape) dimension.size.reset();
    }
  }
  if (one || other) declare_untyped(prepared.outputs, one ? *one : *other);
}

}  // namespace tercel
