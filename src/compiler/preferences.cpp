#include "compiler/preferences.h"

#include <algorithm>
#include <ranges>

#include "ops/views.h"

namespace tercel {
namespace {

using Wishes = std::unordered_map<const Value*, Demand>;

void add_wish(Demand& wishes, const Demand& wish) {
  if (wish.form != Form::any) {
    wishes.form = wish.form;
    wishes.axis = wish.axis;
  }
  if (wish.dtype) wishes.dtype = wish.dtype;
}

/// What kernels ask of each value, directly or through aliases. The earliest reader prevails.
Wishes gather_wishes(const std::vector<Job>& jobs, const Backend& backend) {
  Wishes wishes;
  for (const Job& job : jobs | std::views::reverse) {
    if (job.kind == Job::Kind::kernel) {
      for (const Use& use : uses_of(job, backend)) add_wish(wishes[use.value()], use.demand);
    } else if (job.kind == Job::Kind::alias) {
      const Node& node = job.first();
      Demand wish = wishes[node.output()];
      if (!node.as<SliceView>() && !node.as<Concat>()) wish.form = Form::any;  // The axes change.
      for (const Value* input : node.inputs) add_wish(wishes[input], wish);
    }
  }
  return wishes;
}

class Chooser {
 public:
  Chooser(const std::vector<Job>& jobs, const Backend& backend)
      : backend_(backend), wishes_(gather_wishes(jobs, backend)) {}

  void visit(const Job& job) {
    const Node& node = job.last();
    if (job.kind == Job::Kind::host) return;
    if (node.as<Concat>()) return choose_for_concat(node);
    if (const auto* op = node.as<ViewOperator>()) return choose_for_view(node, *op);
    for (const Value* output : node.outputs) {
      if (output == nullptr) continue;
      Demand demand = wishes_[output];
      add_wish(demand, natural_output(job, *output, backend_));
      choose(*output, demand, order_of_inputs(node, *output));
    }
  }

  Preferences result;

 private:
  const View& view_of(const Value& value) {
    const auto known = result.views.find(&value);
    return known != result.views.end() ? known->second : result.views[&value] = given_view(value);
  }

  /// The nesting of the largest input with the output's rank, so that reads and writes keep step.
  std::vector<Index> order_of_inputs(const Node& node, const Value& output) {
    const Value* largest = nullptr;
    for (const Value* input : node.inputs) {
      if (input == nullptr || input->constant || input->rank() != output.rank()) continue;
      if (largest == nullptr || input->size() > largest->size()) largest = input;
    }
    return largest != nullptr ? view_of(*largest).order() : given_view(output).order();
  }

  void choose(const Value& value, const Demand& demand, const std::vector<Index>& order) {
    const DType dtype = is_float(value.dtype()) ? demand.dtype.value_or(DType::f32) : value.dtype();
    result.views[&value] = {demand.layout(value.shape(), order, backend_.traits()), -1, dtype};
  }

  void choose_for_concat(const Node& node) {
    Demand demand = wishes_[node.output()];
    const auto is_narrow = [&](const Value* input) {
      return view_of(*input).dtype == backend_.traits().dtype;
    };
    if (std::ranges::all_of(node.inputs, is_narrow)) demand.dtype = backend_.traits().dtype;
    choose(*node.output(), demand, order_of_inputs(node, *node.output()));
    result.gathers.insert(&node);
  }

  void choose_for_view(const Node& node, const ViewOperator& op) {
    const Value& output = *node.output();
    const View input = view_of(*node.input(0));
    if (const auto layout = op.view(input)) {
      result.views[&output] = input.with(*layout);
      return;
    }
    Demand demand = wishes_[&output];
    if (!demand.dtype && input.dtype == backend_.traits().dtype) demand.dtype = input.dtype;
    choose(output, demand, given_view(output).order());
    View& chosen = result.views[&output];
    if (!op.source_view(chosen, input.shape)) chosen = chosen.with(given_view(output));
    result.gathers.insert(&node);
  }

  const Backend& backend_;
  Wishes wishes_;
};

}  // namespace

View given_view(const Value& value) {
  const bool widened = value.constant && is_float(value.dtype());
  return {Layout::row_major(value.shape()), -1, widened ? DType::f32 : value.dtype()};
}

Preferences find_preferences(const std::vector<Job>& jobs, const Backend& backend) {
  Chooser chooser(jobs, backend);
  for (const Job& job : jobs) chooser.visit(job);
  return std::move(chooser.result);
}

}  // namespace tercel
