#include "passes/unroll.h"

#include <algorithm>
#include <unordered_map>

#include "ops/interpreter.h"
#include "ops/onnx/sequences.h"
#include "ops/reference.h"
#include "passes/folding.h"

namespace tercel {
namespace {

const Graph& body_of(const Node& node) {
  return *std::get<std::shared_ptr<const Graph>>(node.source.attributes.at("body"));
}

constexpr Index most_copies = 256;

/// Past this, copies would cost more to compile than they save, and nested ones would multiply.
bool is_worth_copying(const Graph& graph, const Graph& body, Index copies) {
  constexpr Index most_nodes = 20'000;
  return copies > 0 && copies <= most_copies &&
         std::ssize(graph.nodes()) + copies * std::ssize(body.nodes()) <= most_nodes;
}

/// Its values get names of their own, since `check` pairs values up by name.
Values add_copy(Graph& graph, const Node& node, const Values& arguments, Index number) {
  Graph copy = body_of(node).clone();
  for (const Node& inner : copy.nodes()) {
    for (Value* output : inner.outputs) {
      if (output != nullptr) output->name += text("/trip_{}", number);
    }
  }
  return inline_graph(graph, copy, arguments, &node);
}

bool has_loops(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    return node.is_one_of("Loop Scan") ||
           std::ranges::any_of(node.source.attributes, [](const auto& attribute) {
             const auto* inner = std::get_if<std::shared_ptr<const Graph>>(&attribute.second);
             return inner != nullptr && has_loops(**inner);
           });
  });
}

/// How many copies of a body cost little. Each may come to have its own form of the weights.
Index cheap_copies(const Node& loop, const Graph& body) {
  constexpr Index most_nodes = 8192;
  constexpr Index most_bytes = Index{32} << 20;
  if (has_loops(body)) return 1;  // Those must count their trips together with these.
  Index bytes = 1;
  const auto add_constants = [&](const Node& node) {
    for (const Value* input : node.inputs)
      bytes += input != nullptr ? std::ssize(input->constant.bytes()) : 0;
  };
  add_constants(loop);
  std::ranges::for_each(body.nodes(), add_constants);
  return std::clamp<Index>(
      std::min(most_nodes / (std::ssize(body.nodes()) + 1), most_bytes / bytes), 1, most_copies);
}

/// The outputs of a body that counting and comparing give from single numbers. Any input or output
/// that is not known is absent.
std::vector<Tensor> follow_counters(const Graph& body, const std::vector<Tensor>& inputs) {
  std::unordered_map<const Value*, Tensor> known;
  for (std::size_t i = 0; i < inputs.size(); ++i) known[body.inputs()[i]] = inputs[i];
  const auto contents = [&](const Value* value) {
    const Tensor tensor = value == nullptr  ? Tensor()
                          : value->constant ? value->constant
                                            : known[value];
    return tensor.size() == 1 ? tensor : Tensor();
  };
  for (const Node& node : body.nodes()) {
    if (!node.is_one_of(
            "Add And Cast Equal Greater GreaterOrEqual Identity Less LessOrEqual Mul Not "
            "Or Squeeze Sub Unsqueeze") ||
        node.outputs.size() != 1) {
      continue;
    }
    std::vector<Tensor> operands(node.inputs.size());
    std::ranges::transform(node.inputs, operands.begin(), contents);
    if (std::ranges::all_of(operands, [](const Tensor& x) { return bool(x); }))
      known[node.output()] = run_node(node, std::move(operands)).front();
  }
  std::vector<Tensor> outputs;
  for (const Graph::Output& output : body.outputs()) outputs.push_back(contents(output.value));
  return outputs;
}

/// How many trips a Loop makes, if that is known and at most `most`. TensorFlow's loops count in a
/// value that they carry.
std::optional<Index> count_trips(const Node& loop, const Graph& body, Index carried, Index most) {
  std::vector<Tensor> state;
  state.reserve(loop.inputs.size());
  for (const Value* input : loop.inputs)
    state.push_back(input != nullptr ? input->constant : Tensor());
  const Tensor limit = state[0];
  if (loop.input(0) != nullptr && !limit) return std::nullopt;
  if (loop.input(1) == nullptr) {
    if (limit)
      return integer_scalar(limit) <= most ? std::optional(integer_scalar(limit)) : std::nullopt;
    state[1] = Tensor::from<Index>({}, {1}).cast(DType::boolean);
  }
  for (Index trip = 0; trip <= most; ++trip) {
    if (limit && trip >= integer_scalar(limit)) return trip;
    if (!state[1]) break;
    if (integer_scalar(state[1]) == 0) return trip;
    state[0] = Tensor::from<Index>({}, {trip});
    std::copy_n(follow_counters(body, state).begin(), 1 + carried, state.begin() + 1);
  }
  return std::nullopt;
}

bool unroll_loop(Graph& graph, Node& loop) {
  const Graph& body = body_of(loop);
  const std::size_t own = loop.inputs.size() - loop.source.captures;
  if (own < 2 || body.inputs().size() != loop.inputs.size() || body.outputs().size() < own - 1 ||
      std::count(loop.inputs.begin() + 2, loop.inputs.end(), nullptr) > 0) {
    return false;
  }
  // Only copies can do away with a sequence. Any other body can also be a plan of its own.
  const auto concerns_sequence = [](const Node& node) { return node.as<onnx::SequenceOperator>(); };
  const bool needs_copies = std::ranges::any_of(body.nodes(), concerns_sequence);
  if (!needs_copies && has_constant_inputs(loop)) return false;
  const Index most = needs_copies ? most_copies : cheap_copies(loop, body);
  const auto carried = static_cast<Index>(own - 2);
  const Index trips = count_trips(loop, body, carried, most).value_or(0);
  if (!is_worth_copying(graph, body, trips)) return false;

  Values arguments = loop.inputs;
  arguments[1] = graph.add_constant("going", Tensor::from<Index>({}, {1}).cast(DType::boolean));
  std::vector<Values> scanned(body.outputs().size() - 1 - carried);
  for (Index trip = 0; trip < trips; ++trip) {
    arguments[0] = graph.add_constant("trip", Tensor::from<Index>({}, {trip}));
    const Values results = add_copy(graph, loop, arguments, trip);
    std::copy_n(results.begin(), 1 + carried, arguments.begin() + 1);
    for (std::size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(results[1 + carried + i]);
  }
  Values outputs(arguments.begin() + 2, arguments.begin() + 2 + carried);
  for (const Values& items : scanned) outputs.push_back(onnx::add_stack(graph, loop, items));
  return replace_outputs(graph, loop, outputs);
}

bool unroll_map(Graph& graph, Node& map) {
  const Graph& body = body_of(map);
  const std::optional<Values> first = onnx::items_of(map.input(0));
  if (!first || !is_worth_copying(graph, body, std::ssize(*first))) return false;
  std::vector<Values> arguments(first->size(), map.inputs);
  for (std::size_t i = 0; i + map.source.captures < map.inputs.size(); ++i) {
    const Value* input = map.input(i);
    if (input != nullptr && input->type && !input->constant.is_sequence()) continue;
    const std::optional<Values> items = onnx::items_of(input);
    if (!items || items->size() != first->size()) return false;
    for (std::size_t item = 0; item < items->size(); ++item) arguments[item][i] = (*items)[item];
  }
  std::vector<Values> mapped(body.outputs().size());
  for (const Values& each : arguments) {
    const Values results = add_copy(graph, map, each, &each - arguments.data());
    for (std::size_t i = 0; i < mapped.size(); ++i) mapped[i].push_back(results[i]);
  }
  Values outputs;
  for (const Values& items : mapped) outputs.push_back(onnx::add_sequence(graph, map, items));
  return replace_outputs(graph, map, outputs);
}

}  // namespace

bool simplify_sequence(Graph& graph, Node& node) {
  const auto* op = node.as<onnx::SequenceOperator>();
  if (op == nullptr || node.outputs.size() != 1) return false;
  Value* simpler = op->simplify(graph, node);
  return simpler != nullptr && replace_outputs(graph, node, {simpler});
}

bool unroll(Graph& graph, Node& node) {
  if (node.is_one_of("SequenceMap")) return unroll_map(graph, node);
  return node.is_one_of("Loop") && unroll_loop(graph, node);
}

}  // namespace tercel
