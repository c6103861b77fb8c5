#include "passes/batch.h"

#include <algorithm>

#include "ops/reference.h"
#include "passes/carry_batch.h"
#include "passes/folding.h"
#include "passes/pipeline.h"

namespace tercel {
namespace {

[[noreturn]] void refuse(const Declaration& declared, const TensorType& given) {
  fail("input '{}' must be {}, but was given {}; convert it, or export the model for it",
       declared.name, to_string(declared), to_string(given));
}

std::optional<Index> declared_rows(const Declaration& declared) {
  return declared.shape && !declared.shape->empty() ? declared.shape->front().size : std::nullopt;
}

/// The inputs that hold the batch.
struct Batch {
  Index size = 0;
  std::optional<Index> exported;  ///< If those inputs declare another size.
  std::vector<bool> inputs;
};

/// The input of highest rank says what the batch is. Others share in it if they have as many rows.
Batch find_batch(const Model& model, const std::vector<TensorType>& types) {
  Batch batch{0, std::nullopt, std::vector<bool>(types.size())};
  if (types.empty()) return batch;
  const auto main = std::ranges::max_element(types, {}, &TensorType::rank);
  const std::optional<Index> stated = declared_rows(model.inputs[main - types.begin()]);
  if (main->rank() > 0 && may_be_batch(stated.value_or(1), main->rank())) {
    batch.size = main->shape[0];
  }
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (types[i].rank() == 0) continue;
    const Index rows = types[i].shape[0];
    const std::optional<Index> declared = declared_rows(model.inputs[i]);
    batch.inputs[i] = rows == batch.size && declared != rows;
    if (declared.value_or(rows) == rows) continue;
    if (rows != batch.size || rows == 0 || *declared == 0 ||
        batch.exported.value_or(*declared) != *declared) {
      refuse(model.inputs[i], types[i]);
    }
    batch.exported = declared;
  }
  return batch;
}

std::vector<TensorType> with_batch(std::vector<TensorType> types, const Batch& batch, Index size) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (batch.inputs[i]) types[i].shape[0] = size;
  }
  return types;
}

/// `whole`, which takes more items than there are, between nodes that fill up its inputs with
/// zeros and drop the results for those.
Graph with_padding(const Graph& whole, const Batch& batch) {
  Graph graph;
  const Node origin{"batch", {"Pad"}};
  Builder b(graph, origin, nullptr);
  Values inputs;
  for (const Value* input : whole.inputs()) {
    TensorType type = *input->type;
    const Index spare = batch.inputs[inputs.size()] ? type.shape[0] - batch.size : 0;
    if (spare > 0) type.shape[0] = batch.size;
    Value* given = graph.add_input(input->name, type);
    inputs.push_back(spare > 0 ? b.pad(given, 0, 0, spare, b.filled(0, type.dtype)) : given);
  }
  const Values outputs = inline_graph(graph, whole, inputs, nullptr);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i]->name += "/padded";
    graph.add_output(whole.outputs()[i].name, b.slice(outputs[i], 0, 0, batch.size));
  }
  return graph;
}

/// Runs the batch through `graph`, which is specialised for another, of `exported` items.
BatchedGraph rebatch(Graph graph, const Batch& batch, Index exported) {
  const Index groups = ceil_div(batch.size, exported);
  const bool is_even = batch.size % exported == 0;
  const auto open = std::ranges::find_if_not(graph.nodes(), &Node::has_fixed_types);
  if (open != graph.nodes().end()) {
    const std::string reason = text("the shapes after {} depend on the data", open->describe());
    if (!is_even) {
      fail(
          "the model was exported at batch {} and {}; run it at a multiple of that, or export it "
          "at batch 1",
          exported, reason);
    }
    return {std::move(graph), groups, text("the batch runs in {} parts, since {}", groups, reason)};
  }

  expand_to_primitives(graph);
  if (auto carried = carry_batch(graph, batch.inputs, exported, batch.size))
    return {std::move(*carried)};
  Graph whole = carry_batch(graph, batch.inputs, 1, groups).value();
  if (is_even) return {std::move(whole)};
  for (const Graph::Output& output : graph.outputs()) {
    if (output.value->rank() > 0 && output.value->shape()[0] == exported) continue;
    fail(
        "the model was exported at batch {}, and output '{}' has no row for each image; run it at "
        "a multiple of that, or export it at batch 1",
        exported, output.name);
  }
  return {with_padding(whole, batch), 1,
          text("the batch is padded to {}, since the model is tied to batches of {}",
               groups * exported, exported)};
}

/// Where the input's batch is open: the sizes that the exporter may have written elsewhere.
std::vector<Index> traced_batches(const Model& model) {
  std::vector<Index> sizes{1, declared_rows(model.outputs.front()).value_or(1)};
  for (const auto& [op_type, input] : {std::pair{"Reshape", 1}, std::pair{"Resize", 3}}) {
    for (const Node& node : model.graph.nodes()) {
      const Value* target = node.source.op_type == op_type ? node.input(input) : nullptr;
      if (target == nullptr || !target->constant || target->size() == 0) continue;
      sizes.push_back(integers(target->constant).front());
      break;
    }
  }
  return sizes;
}

/// Resize to fixed sizes takes any batch, and makes the traced one of it. Nobody means that.
void refuse_resized_batch(const Graph& graph, Index batch) {
  for (const Node& node : graph.nodes()) {
    if (node.source.op_type != "Resize" || node.input(3) == nullptr || !node.has_fixed_types())
      continue;
    const Shape& from = node.input(0)->shape();
    if (from.size() < 4 || from[0] != batch || node.output()->shape()[0] == batch) continue;
    fail("{} would make {} images of {}; export the model with a dynamic batch", node.describe(),
         node.output()->shape()[0], batch);
  }
}

}  // namespace

void check_item(const Declaration& declared, const TensorType& given) {
  if (declared.dtype != given.dtype) refuse(declared, given);
  if (!declared.shape) return;
  if (declared.shape->size() != given.shape.size()) refuse(declared, given);
  for (Index axis = 1; axis < given.rank(); ++axis) {
    const std::optional<Index> size = (*declared.shape)[axis].size;
    if (size && *size != given.shape[axis]) refuse(declared, given);
  }
}

std::string to_string(const Declaration& declared) {
  if (!declared.shape) return std::string(to_string(declared.dtype));
  std::vector<std::string> sizes;
  for (const Dimension& dimension : *declared.shape) {
    const std::string open = dimension.symbol.empty() ? "?" : text("<{}>", dimension.symbol);
    sizes.push_back(dimension.size ? std::to_string(*dimension.size) : open);
  }
  return text("{} {}", to_string(declared.dtype), sizes.empty() ? "scalar" : join(sizes, "x"));
}

BatchedGraph specialize_for_batch(const Model& prepared, const std::vector<TensorType>& inputs) {
  if (inputs.size() != prepared.inputs.size()) {
    fail("the model takes {} inputs, but was given {}", prepared.inputs.size(), inputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) check_item(prepared.inputs[i], inputs[i]);
  const Batch batch = find_batch(prepared, inputs);
  const auto specialize_at = [&](Index size) {
    Graph graph = specialize(prepared.graph, with_batch(inputs, batch, size));
    if (!batch.exported) refuse_resized_batch(graph, size);
    return graph;
  };
  if (batch.exported) return rebatch(specialize_at(*batch.exported), batch, *batch.exported);
  try {
    return {specialize_at(batch.size)};
  } catch (const Error&) {
    for (const Index traced : traced_batches(prepared)) {
      if (traced < 1 || traced == batch.size || batch.size == 0) continue;
      std::optional<Graph> graph;
      try {
        graph = specialize_at(traced);
      } catch (const Error&) {
        continue;  // The fault is another, and the first message says what.
      }
      return rebatch(std::move(*graph), batch, traced);
    }
    throw;
  }
}

}  // namespace tercel
