// Builds twins beside the nodes whose sizes depend on data, as far as rules reach, and then has
// their readers read the twins' real rows. A node that no rule takes so gets just what it had, and
// one that nothing needs any more goes.

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "graph/limits.h"
#include "graph/remarks.h"
#include "ops/keep_rows.h"
#include "ops/onnx/attributes.h"
#include "ops/reference.h"
#include "passes/bounds/twin.h"
#include "passes/pipeline.h"

namespace tercel {
namespace bounds {
namespace {

constexpr Index all_rows = std::numeric_limits<Index>::max();

struct Rule {
  std::string_view op_types;
  Twins (*apply)(const Call&);
  std::size_t inputs = 1;  ///< Nothing has checked yet that the node has those that it needs.
};

constexpr Rule rules[] = {
    {"Compress", bound_compress, 2},
    {"Concat", bound_concat},
    {"ConstantOfShape", bound_filling},
    {"Expand", bound_expand, 2},
    {"Flatten", bound_flatten},
    {"Gather GatherND", bound_gather, 2},
    {"NonMaxSuppression", bound_suppression, 2},
    {"NonZero", bound_non_zero},
    {"Pad", bound_pad},
    {"Range", bound_range, 3},
    {"ReduceMax ReduceMin ReduceSum", bound_reduction},
    {"Reshape", bound_reshape},
    {"RoiAlign", bound_roi_align, 3},
    {"ScatterElements ScatterND", bound_scatter, 3},
    {"Shape", bound_shape},
    {"Slice", bound_slice},
    {"Split", bound_split},
    {"TopK", bound_top_k},
};

/// For a node none of whose inputs has spare rows.
Twins as_it_is(const Call& call) {
  const bool could_fail = call.node.is_one_of(
      "Div Gather GatherElements GatherND Mod OneHot Pow RoiAlign Scatter ScatterElements "
      "ScatterND");
  if (call.is_guarded && could_fail && !call.constant(1)) return {};
  Twins twins;
  for (Value* output : call.on(call.b, call.data())) twins.push_back({output});
  return twins;
}

Twins apply_rules(const Call& call) {
  if (std::ranges::any_of(call.inputs, [](const Twin& x) { return x.elastic != nullptr; }))
    return follow_elastic(call);
  if (call.node.is_one_of("Loop")) return bound_loop(call);
  const auto* const rule = std::ranges::find_if(
      rules, [&](const Rule& each) { return call.node.is_one_of(each.op_types); });
  const bool has_rule = rule != std::end(rules);
  for (std::size_t i = 0; has_rule && i < rule->inputs; ++i) {
    if (call.input(i).data == nullptr) return {};
  }
  Twins twins = has_rule ? rule->apply(call) : carry_rows(call);
  if (!twins.empty() || std::ranges::any_of(call.inputs, &Twin::rows)) return twins;
  twins = follow_sizes(call);
  if (twins.empty()) twins = as_it_is(call);
  return twins.empty() ? follow_elastic(call) : twins;
}

/// The second try, for a node that no rule takes as its inputs lie.
Twins apply_rules_to_packed(Call call) {
  bool differs = false;
  for (Twin& input : call.inputs) {
    const Twin before = std::exchange(input, packed(call.b, call.sets, input));
    differs = differs || input.data != before.data ||
              !std::ranges::equal(input.symbols.bytes(), before.symbols.bytes());
  }
  return differs ? apply_rules(call) : Twins();
}

/// The twins of one graph's values: of the model's, or of a branch's for one If.
class Scope {
 public:
  explicit Scope(Site& site) : site_(site) {}

  std::unordered_map<const Value*, Twin> twins;

  /// Gives twins to its outputs, if it can.
  void visit(Builder& b, const Node& node) {
    if (node.outputs.empty()) return;
    Call call{site_, b, site_.sets, node, {}, all_rows, is_guarded_};
    for (Value* input : node.inputs) {
      const std::optional<Twin> twin = twin_of(b, input);
      if (!twin) return;
      call.inputs.push_back(*twin);
    }
    Twins results;
    try {
      const FoldingBudget budget;
      if (node.output() != nullptr) call.rows_needed = rows_needed(*node.output());
      results = node.is_one_of("If") ? visit_branches(call) : apply_rules(call);
      if (results.empty())
        results = node.is_one_of("If") ? bound_branch(call) : apply_rules_to_packed(call);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // What cannot be done at the bound may well be right at the real size.
    }
    const auto is_too_large = [](const Twin& x) {
      return x.rows != nullptr && x.data->size() > largest_twin * (x.rows->suit_layers() ? 4 : 1);
    };
    if (results.size() < node.outputs.size() || std::ranges::any_of(results, is_too_large)) {
      decline(
          node,
          "not given a fixed size: no rule carries spare rows through it, or they are too many");
      return;
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) twins[node.outputs[i]] = results[i];
  }

 private:
  std::optional<Twin> twin_of(Builder& b, Value* value) const {
    if (value == nullptr) return Twin();
    if (const auto found = twins.find(value); found != twins.end())
      return found->second.data->type ? std::optional(found->second) : std::nullopt;
    if (is_branch_)
      return value->constant ? std::optional(Twin{b.constant(value->constant)}) : std::nullopt;
    return value->type ? std::optional(Twin{value}) : std::nullopt;
  }

  /// Exporters suppress among all boxes, and only then take the first so many.
  Index rows_needed(const Value& list) const {
    if (list.uses() == 1 && list.is_output())
      return list.output_positions[0] == 0 ? rows_needed_ : all_rows;
    const Node* reader = list.only_reader();
    if (reader == nullptr || reader->input(0) != &list || reader->output() == nullptr)
      return all_rows;
    const auto argument = [&](std::size_t input, Index fallback) {
      const Value* given = reader->input(input);
      if (given == nullptr) return fallback;
      return given->constant && given->constant.size() == 1 ? integer_scalar(given->constant) : -1;
    };
    const auto attribute_is_one = [&](const char* name) {
      return onnx::Attributes(reader->source, 1).integers(name) == std::vector<Index>{1};
    };
    if (reader->is_one_of("Cast") || (reader->is_one_of("Slice") && argument(3, 0) == 1) ||
        (reader->is_one_of("Reshape") && reader->input(1) != nullptr &&
         reader->input(1)->constant && integers(reader->input(1)->constant) == Shape{-1}) ||
        (reader->is_one_of("Gather") && attribute_is_one("axis")) ||
        (reader->is_one_of("Squeeze") && (argument(1, -1) == 1 || attribute_is_one("axes")))) {
      return rows_needed(*reader->output());
    }
    const bool takes_first = reader->is_one_of("Slice") && argument(1, -1) == 0 &&
                             argument(2, -1) > 0 && argument(3, 0) == 0 && argument(4, 1) == 1;
    return takes_first ? argument(2, -1) : all_rows;
  }

  Twins visit_branch(const Call& call, const char* name, bool is_guarded) const {
    const Graph& body =
        *std::get<std::shared_ptr<const Graph>>(call.node.source.attributes.at(name));
    Scope inner(site_);
    inner.is_branch_ = true;
    inner.is_guarded_ = is_guarded;
    inner.rows_needed_ = call.rows_needed;
    for (std::size_t i = 0; i < body.inputs().size(); ++i)
      inner.twins[body.inputs()[i]] = call.input(i + 1);
    for (const Node& node : body.nodes()) inner.visit(call.b, node);
    Twins results;
    for (const Graph::Output& output : body.outputs()) {
      const std::optional<Twin> twin = inner.twin_of(call.b, output.value);
      if (!twin || twin->data == nullptr) return {};
      results.push_back(*twin);
    }
    return results;
  }

  /// An If whose condition has turned out constant, or that gives an empty list for a special case.
  Twins visit_branches(const Call& call) const {
    if (const Tensor known = call.constant(0))
      return visit_branch(call, integer_scalar(known) != 0 ? "then_branch" : "else_branch",
                          is_guarded_);
    const Twin& condition = call.input(0);
    if (condition.data == nullptr || condition.rows != nullptr || condition.data->size() != 1)
      return {};
    if (call.node.outputs.size() != 1) return {};
    const Twins if_true = visit_branch(call, "then_branch", true);
    const Twins if_false = visit_branch(call, "else_branch", true);
    if (if_true.size() != 1 || if_false.size() != 1) return {};
    const bool lists_if_true = if_true[0].rows != nullptr;
    Twin list = lists_if_true ? if_true[0] : if_false[0];
    const Value& other = *(lists_if_true ? if_false : if_true)[0].data;
    if (list.rows == nullptr || if_true[0].elastic || if_false[0].elastic ||
        list.data->rank() != 1 || other.type != TensorType{list.data->dtype(), {0}})
      return {};
    Builder& b = call.b;
    Value* is_taken = b.compare(BinaryKind::equal, b.cast(condition.data, DType::boolean),
                                b.filled(lists_if_true ? 1 : 0, DType::boolean));
    list.rows = call.sets.where(b, list.rows, is_taken);
    return {list};
  }

  Site& site_;
  bool is_branch_ = false;
  bool is_guarded_ = false;
  Index rows_needed_ = all_rows;  ///< Of a branch's first output.
};

}  // namespace

void bound_graph(Site& site, const std::map<const Value*, Twin>& given) {
  Graph& graph = site.graph;
  std::vector<Node*> untyped;
  for (Node& node : graph.nodes()) {
    if (!node.has_fixed_types() && !node.as<KeepRows>()) untyped.push_back(&node);
  }
  Scope scope(site);
  scope.twins.insert(given.begin(), given.end());
  for (const Node* node : untyped) {
    Builder b(graph, *node);
    scope.visit(b, *node);
  }
  for (Node* node : untyped) {
    for (Value* output : node->outputs) {
      const auto found = scope.twins.find(output);
      if (output == nullptr || found == scope.twins.end() || found->second.elastic) continue;
      Builder b(graph, *node);
      const Twin twin = with_true_values(b, site.sets, found->second);
      Value* real = twin.data;
      if (!real->type) real->name = output->name;
      if (twin.rows != nullptr) {
        real = graph.add_value(output->name);
        graph.add_node({node->name,
                        {"KeepRows"},
                        std::make_shared<KeepRows>(twin.axis),
                        {twin.data, twin.rows->are_real},
                        {real}},
                       node);
      }
      graph.replace_uses(output, real);
    }
  }
  graph.remove_dead_nodes();
  for (const LayerWithSpareRows& layer : site.layers) skip_spare_rows(site, layer);
}

}  // namespace bounds

void bound_rows(Graph& graph, bool is_for_gpu) {
  bounds::Nest nest{is_for_gpu};
  bounds::Site site{graph, nest};
  bounds::bound_graph(site);
}

}  // namespace tercel
