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

/// The sizes that an exporter may have written into a model as the batch that it traced: in a
/// shape, or as an axis of a constant that it repeated for each image.
void add_written_sizes(const Node& node, std::vector<Index>& sizes) {
  const auto add_first_two = [&](const Shape& shape) {
    sizes.insert(sizes.end(), shape.begin(), shape.begin() + std::min<Index>(std::ssize(shape), 2));
  };
  const bool takes_shape = node.is_one_of("Reshape Resize Expand Tile");
  if (node.is_one_of("Conv ConvTranspose")) return;
  for (const Value* input : node.inputs) {
    if (input == nullptr || !input->constant) continue;
    if (takes_shape && input->dtype() == DType::i64 && input->rank() == 1) {
      add_first_two(integers(input->constant));
    } else if (input->rank() >= 2 && (input->rank() > 2 || !node.is_one_of("Gemm MatMul"))) {
      add_first_two(input->shape());
    }
  }
}

/// Those sizes above 1, the smallest first, since batches are small beside channels.
std::vector<Index> possible_traced_batches(const Model& model, const Graph* specialised) {
  constexpr Index largest = 1024;
  constexpr std::size_t most_tried = 12;
  std::vector<Index> sizes;
  for (const Node& node : model.graph.nodes()) add_written_sizes(node, sizes);
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  sizes.insert(sizes.begin(), declared_rows(model.outputs.front()).value_or(1));
  for (std::size_t i = 0; specialised != nullptr && i < model.outputs.size(); ++i) {
    const Value& output = *specialised->outputs()[i].value;
    if (output.type && output.rank() > 0) sizes.insert(sizes.begin(), output.shape()[0]);
  }
  std::vector<Index> distinct;
  for (const Index size : sizes) {
    const bool is_new = std::ranges::count(distinct, size) == 0;
    if (is_new && size > 1 && size <= largest && distinct.size() < most_tried)
      distinct.push_back(size);
  }
  return distinct;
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

/// A model whose inputs say "any batch", which its insides may not mean.
class OpenBatch {
 public:
  OpenBatch(const Model& model, const std::vector<TensorType>& inputs, const Batch& batch)
      : model_(model), inputs_(inputs), batch_(batch) {}

  BatchedGraph specialise() const {
    if (batch_.size == 0 || std::ranges::count(batch_.inputs, true) == 0) return {at(batch_.size)};
    std::optional<Graph> direct = try_at(batch_.size);
    if (direct && !has_strange_rows(*direct, batch_.size)) return {std::move(*direct)};

    std::optional<Graph> single = batch_.size > 1 ? try_at(1) : std::nullopt;
    const bool may_be_rebatched = !direct || breaks_promise(*direct, batch_.size);
    if (single && may_be_rebatched && !has_strange_rows(*single, 1)) {
      return rebatch(std::move(*single), batch_, 1);
    }
    // One image broadcasts against any traced batch, so that it runs proves nothing.
    const Graph* sample = direct ? &*direct : single ? &*single : nullptr;
    for (const Index traced : possible_traced_batches(model_, sample)) {
      std::optional<Graph> graph = traced != batch_.size ? try_at(traced) : std::nullopt;
      if (!graph) continue;
      const bool keeps_promise = sample != nullptr && !breaks_promise(*graph, traced) &&
                                 breaks_promise(*sample, direct ? batch_.size : 1);
      if (sample == nullptr || keeps_promise || !try_at(traced + 1)) {
        BatchedGraph carried = rebatch(std::move(*graph), batch_, traced);
        carried.hidden_batch = traced;
        return carried;
      }
      if (!may_be_rebatched) break;  // It runs at these sizes too, so its batch is open indeed.
    }
    if (direct) return {std::move(*direct)};
    if (single) return rebatch(std::move(*single), batch_, 1);
    return {at(batch_.size)};  // Fails again, and says why.
  }

 private:
  Graph at(Index size) const {
    Graph graph = specialize(model_.graph, with_batch(inputs_, batch_, size));
    refuse_resized_batch(graph, size);
    return graph;
  }

  std::optional<Graph> try_at(Index size) const {
    try {
      return at(size);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  static std::optional<Index> rows_of(const Graph::Output& output) {
    const Value& value = *output.value;
    return value.type && value.rank() > 0 ? std::optional(value.shape()[0]) : std::nullopt;
  }

  /// Whether an output whose first axis is declared to be the inputs' has another number of rows.
  bool breaks_promise(const Graph& graph, Index size) const {
    const auto symbol_of = [](const Declaration& declared) {
      return declared.shape && !declared.shape->empty() ? declared.shape->front().symbol : "";
    };
    const auto main = std::ranges::max_element(inputs_, {}, &TensorType::rank);
    const std::string symbol = symbol_of(model_.inputs[main - inputs_.begin()]);
    for (std::size_t i = 0; i < model_.outputs.size() && !symbol.empty(); ++i) {
      if (symbol_of(model_.outputs[i]) == symbol &&
          rows_of(graph.outputs()[i]).value_or(size) != size) {
        return true;
      }
    }
    return false;
  }

  bool has_strange_rows(const Graph& graph, Index size) const {
    const auto is_many = [](const Graph::Output& output) {
      return rows_of(output).value_or(1) > 1;
    };
    return size == 1 ? std::ranges::any_of(graph.outputs(), is_many) : breaks_promise(graph, size);
  }

  const Model& model_;
  const std::vector<TensorType>& inputs_;
  const Batch& batch_;
};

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
  if (!batch.exported) return OpenBatch(prepared, inputs, batch).specialise();
  return rebatch(specialize(prepared.graph, with_batch(inputs, batch, *batch.exported)), batch,
                 *batch.exported);
}

}  // namespace tercel
