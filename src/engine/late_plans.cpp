#include "engine/late_plans.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/copy_bytes.h"
#include "engine/recently_used.h"
#include "engine/runner.h"
#include "ops/keep_rows.h"
#include "ops/onnx/attributes.h"
#include "passes/pipeline.h"

namespace tercel {
namespace {

using Tensors = std::vector<Tensor>;

/// Below this many elements, the reference is done before a plan is compiled.
constexpr Index least_compiled = 1 << 15;

/// Inputs up to this size are shapes, axes and the like, which a plan must know.
constexpr Index largest_argument = 8;

/// Whether it multiplies each row of input 0 alone by constant weights.
bool has_weights(const Node& node, const Tensors& inputs) {
  if (!node.is_one_of("Conv ConvTranspose Gemm MatMul") || inputs.size() < 2 ||
      inputs[0].rank() < 2)
    return false;
  const auto is_shared = [](const Value* x) { return x == nullptr || x->constant; };
  if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_shared)) return false;
  if (node.is_one_of("MatMul")) return inputs[1].rank() == 2;
  const bool has_row_of_bias = inputs.size() < 3 || inputs[2].rank() < 2;
  return has_row_of_bias && !onnx::Attributes(node.source, 1).flag("transA");
}

bool is_worth_compiling(const Node& node, const Tensors& inputs) {
  // The reference copies nothing for the first few. A quotient may be about to be rounded, which
  // a node that is compiled alone cannot see.
  if (node.has_fixed_types() || node.as<KeepRows>() || node.as<AddSpareRows>() ||
      node.is_one_of("Reshape Flatten Squeeze Unsqueeze Identity Shape Size Div"))
    return false;
  if (std::ranges::any_of(inputs, [](const Tensor& x) { return x && x.size() == 0; })) return false;
  if (node.is_one_of("Expand Tile") && inputs.size() == 2) {
    return node.op->infer(Operands::of(inputs)).value().front().size() >= least_compiled;
  }
  return std::ranges::any_of(inputs, [](const Tensor& x) { return x.size() >= least_compiled; });
}

/// A layer runs at one of four sizes in each octave, since compiling one packs and tunes.
Tensor with_spare_rows(const Tensor& x) {
  TensorType type = x.type();
  const auto rows = static_cast<std::uint64_t>(type.shape[0]);
  type.shape[0] =
      round_up(type.shape[0], std::max<Index>(static_cast<Index>(std::bit_floor(rows)) / 4, 1));
  if (type == x.type()) return x;
  Tensor padded(type);
  copy_bytes(x.bytes(), padded.mutable_bytes().data());
  return padded;
}

/// One node's plan for some inputs, and its memory.
struct LatePlan {
  Tensors arguments;  ///< By input: its contents if the plan holds them, and else absent.
  TensorTypes types;  ///< Of the other inputs.
  std::unique_ptr<Session> session;
};

class LatePlans {
 public:
  explicit LatePlans(CompileLate compile) : compile_(std::move(compile)) {}

  std::optional<Tensors> run(const Node& node, Tensors inputs) {
    if (refused_.contains(&node) || !is_worth_compiling(node, inputs)) return std::nullopt;
    const bool layer = has_weights(node, inputs);
    const Index rows = layer ? inputs[0].shape()[0] : 0;
    if (layer) inputs[0] = with_spare_rows(inputs[0]);

    LatePlan wanted{Tensors(inputs.size())};
    Tensors fed;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i] || node.input(i)->constant) continue;
      if (inputs[i].size() <= largest_argument && !(layer && i == 0)) {
        wanted.arguments[i] = inputs[i].gathered(Layout::row_major(inputs[i].shape()));
      } else {
        fed.push_back(inputs[i]);
      }
    }
    wanted.types = types_of(fed);
    constexpr std::size_t sizes_of_a_layer = 8;
    auto& known = plans_.try_emplace(&node, layer ? sizes_of_a_layer : 1).first->second;
    const LatePlan& plan =
        known.obtain([&](const LatePlan& other) { return is_same(other, wanted); },
                     [&] { return compiled(node, std::move(wanted), layer); });
    if (!plan.session) {
      refused_.insert(&node);
      return std::nullopt;
    }

    plan.session->set_inputs(views_of(fed));
    plan.session->compute();
    Tensors results;
    for (TensorView output : plan.session->fetch_outputs()) {
      if (layer) output.shape[0] = rows;
      // A result may be a view of an input, which must then outlive it.
      results.emplace_back(TensorType{output.dtype, output.shape}, output.data,
                           std::make_shared<Tensors>(fed));
    }
    return results;
  }

 private:
  static bool is_same(const LatePlan& a, const LatePlan& b) {
    const auto same_tensor = [](const Tensor& x, const Tensor& y) {
      return x.type() == y.type() && std::ranges::equal(x.bytes(), y.bytes());
    };
    return a.types == b.types && std::ranges::equal(a.arguments, b.arguments, same_tensor);
  }

  /// Without a session if the node would end on the reference all the same.
  LatePlan compiled(const Node& node, LatePlan plan, bool layer) const {
    Graph alone;
    Node copy = node;
    for (std::size_t i = 0; i < copy.inputs.size(); ++i) {
      Value*& input = copy.inputs[i];
      if (input == nullptr) continue;
      const Tensor& known = input->constant ? input->constant : plan.arguments[i];
      input = known ? alone.add_constant(input->name, known) : alone.add_input(input->name);
    }
    if (std::ranges::count(copy.outputs, nullptr) > 0) return plan;
    for (Value*& output : copy.outputs) output = alone.add_value(output->name);
    for (Value* output : alone.add_node(std::move(copy)).outputs)
      alone.add_output(output->name, output);

    Graph graph = specialize(alone, plan.types);
    if (!std::ranges::all_of(graph.nodes(), &Node::has_fixed_types)) return plan;
    lower(graph);
    fuse(graph);
    std::shared_ptr<const Plan> made = compile_(std::move(graph), layer);
    if (std::ranges::all_of(made->steps, [](const Step& step) { return step.kernel != nullptr; })) {
      plan.session = std::make_unique<Session>(std::move(made));
    }
    return plan;
  }

  CompileLate compile_;
  std::map<const Node*, RecentlyUsed<LatePlan>> plans_;
  std::set<const Node*> refused_;
};

}  // namespace

LateRunner create_late_runner(CompileLate compile) {
  return std::bind_front(&LatePlans::run, std::make_shared<LatePlans>(std::move(compile)));
}

}  // namespace tercel
