// Two sweeps. Going backwards, outputs and concatenations offer places to the values that fill
// them, so that producers write there directly. Going forwards, every other value gets its
// preferred view and every demand is checked. The first sweep only saves copies; the second makes
// the plan right.

#include "compiler/assign_views.h"

#include <ranges>

#include "compiler/preferences.h"
#include "ops/control.h"
#include "ops/exact.h"
#include "ops/pointwise.h"
#include "ops/views.h"

namespace tercel {
namespace {

Index elements_spanned(const Layout& layout) {
  Index last = layout.offset;
  for (Index axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] == 0) return 0;
    last += (layout.shape[axis] - 1) * layout.strides[axis];
  }
  return last + 1;
}

/// Where each input of an alias must lie for its output to be `output`. Empty if strides cannot
/// say.
std::vector<View> places_of_inputs(const Node& node, const View& output) {
  if (const auto* op = node.as<ViewOperator>()) {
    const std::optional<Layout> source = op->source_view(output, node.input(0)->shape());
    if (!source) return {};
    return {output.with(*source)};
  }
  const Index axis = normalize_axis(node.as<Concat>()->axis, output.rank());
  std::vector<View> places;
  Index start = 0;
  for (const Value* input : node.inputs) {
    places.push_back(output.with(output.sliced(axis, start, input->shape()[axis])));
    start += input->shape()[axis];
  }
  return places;
}

/// A chain holds floats and bytes exactly, but not wider integers.
std::shared_ptr<const Operator> copy_of(DType dtype) {
  if (!is_float(dtype) && size_of(dtype) > 1) return std::make_shared<Convert>(dtype, true);
  auto chain = std::make_shared<Pointwise>();
  chain->result = dtype;
  return chain;
}

class Assigner {
 public:
  Assigner(Plan& plan, const std::vector<Job>& jobs)
      : plan_(plan),
        backend_(*plan.backend),
        traits_(backend_.traits()),
        preferences_(find_preferences(jobs, backend_)) {
    for (const Job& job : jobs) job_ending_at_[&job.last()] = &job;
    for (Value* input : plan.graph.inputs()) {
      input->view = allocate(given_view(*input), Buffer::Kind::input);
    }
  }

  void offer_places_to_outputs() {
    for (const Graph::Output& output : plan_.graph.outputs()) {
      if (is_on_device(*output.value)) offer_new_buffer(*output.value, as_output(*output.value));
    }
  }

  void offer_places_to_inputs(const Job& job) {
    if (job.kind == Job::Kind::kernel) {
      for (const Use& use : uses_of(job, backend_)) {
        if (!is_on_device(*use.value())) continue;
        if (use.demand.is_met_by(preferences_.views.at(use.value()), traits_)) continue;
        offer_new_buffer(*use.value(), use.demand);
      }
    } else if (job.first().as<Control>()) {
      for (Value* input : job.first().inputs) {
        if (is_on_device(*input)) offer_new_buffer(*input, as_output(*input));
      }
    } else if (preferences_.gathers.contains(&job.first())) {
      const Node& node = job.first();
      const std::vector<View> places = places_of_inputs(node, settle(*node.output()));
      for (std::size_t i = 0; i < places.size(); ++i) offer(*node.input(i), places[i]);
    }
  }

  void finish(const Job& job) {
    if (job.kind == Job::Kind::alias) return finish_alias(job.first());
    if (job.kind == Job::Kind::kernel) {
      for (const Use& use : uses_of(job, backend_)) {
        plan_.graph.set_input(*use.node, use.index, conform(*use.value(), use.demand, use.node));
      }
      for (Value* output : job.last().outputs) {
        if (output != nullptr) settle(*output);
      }
    }
    // A body reads its inputs in place, as a caller would hand them over.
    Node& node = job.first();
    for (std::size_t i = 0; node.as<Control>() && i < node.inputs.size(); ++i) {
      Value& input = *node.input(i);
      if (is_on_device(input))
        plan_.graph.set_input(node, i, conform(input, as_output(input), &node));
    }
    to_run.push_back(job);
  }

  void finish_outputs() {
    for (std::size_t i = 0; i < plan_.graph.outputs().size(); ++i) {
      Value& value = *plan_.graph.outputs()[i].value;
      if (is_on_device(value)) plan_.graph.set_output(i, conform(value, as_output(value), nullptr));
    }
  }

  std::vector<Job> to_run;

 private:
  static Demand as_output(const Value& value) { return {Form::row_major, 0, value.dtype()}; }

  /// Whether a kernel or an alias produces it.
  bool is_on_device(const Value& value) const {
    const auto job = job_ending_at_.find(value.producer);
    return job != job_ending_at_.end() && job->second->kind != Job::Kind::host;
  }

  View allocate(View view, Buffer::Kind kind = Buffer::Kind::arena) {
    view.buffer = static_cast<int>(plan_.buffers.size());
    plan_.buffers.push_back({kind, elements_spanned(view) * size_of(view.dtype)});
    return view;
  }

  View allocate_for(const Value& value, const Demand& demand, const View& like) {
    return allocate({demand.layout(value.shape(), like.order(), traits_), -1,
                     demand.dtype.value_or(like.dtype)});
  }

  /// The value's view, in a buffer of its own if it has accepted no place.
  const View& settle(Value& value) {
    if (value.view) return *value.view;
    if (is_on_device(value)) return value.view.emplace(allocate(preferences_.views.at(&value)));
    value.view = allocate(given_view(value));
    if (value.constant) {
      plan_.buffers.back().kind = Buffer::Kind::constant;
      plan_.buffers.back().constant = value.constant.cast(value.view->dtype);
    }
    return *value.view;
  }

  /// Has `value` be made at `place`, if whatever produces it can write there.
  bool offer(Value& value, const View& place, int views_passed = 0) {
    // A longer row of views is not worth the search, and ends in a copy.
    constexpr int most_views = 32;
    if (value.view || !is_on_device(value) || views_passed > most_views) return false;
    const Job& job = *job_ending_at_.at(value.producer);
    if (job.kind == Job::Kind::kernel) {
      if (!output_demand(job, value, backend_).is_met_by(place, traits_)) return false;
    } else {
      const Node& node = job.first();
      const std::vector<View> places = places_of_inputs(node, place);
      if (places.empty()) return false;
      if (!preferences_.gathers.contains(&node) &&
          !offer(*node.input(0), places[0], views_passed + 1))
        return false;
    }
    value.view = place;
    return true;
  }

  void offer_new_buffer(Value& value, const Demand& demand) {
    if (!offer(value, allocate_for(value, demand, preferences_.views.at(&value)))) {
      plan_.buffers.pop_back();
    }
  }

  Value* copy(Value& value, const View& place, const Node* before) {
    Value* result = plan_.graph.add(value.name, "Copy", copy_of(value.dtype()), {&value}, before);
    result->view = place;
    to_run.push_back({Job::Kind::kernel, {result->producer}});
    return result;
  }

  /// `value` or a copy of it that meets `demand`. Readers with like demands share one copy.
  Value* conform(Value& value, const Demand& demand, const Node* before) {
    if (demand.is_met_by(settle(value), traits_)) return &value;
    std::vector<Value*>& copies = copies_[&value];
    for (Value* existing : copies) {
      if (demand.is_met_by(*existing->view, traits_)) return existing;
    }
    return copies.emplace_back(copy(value, allocate_for(value, demand, *value.view), before));
  }

  void finish_alias(Node& node) {
    Value& output = *node.output();
    if (!output.view) {
      const View& input = settle(*node.input(0));
      if (const auto layout = node.as<ViewOperator>()->view(input)) {
        output.view = input.with(*layout);
        return;
      }
      output.view = allocate(input.with(Layout::row_major(output.shape())));
    }
    const std::vector<View> places = places_of_inputs(node, *output.view);
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (settle(*node.input(i)) == places[i]) continue;
      plan_.graph.set_input(node, i, copy(*node.input(i), places[i], &node));
    }
  }

  Plan& plan_;
  const Backend& backend_;
  const BackendTraits& traits_;
  Preferences preferences_;
  std::unordered_map<const Node*, const Job*> job_ending_at_;
  std::unordered_map<const Value*, std::vector<Value*>> copies_;
};

}  // namespace

std::vector<Job> assign_views(Plan& plan, const std::vector<Job>& jobs) {
  Assigner assigner(plan, jobs);
  assigner.offer_places_to_outputs();
  for (const Job& job : jobs | std::views::reverse) assigner.offer_places_to_inputs(job);
  for (const Job& job : jobs) assigner.finish(job);
  assigner.finish_outputs();
  return std::move(assigner.to_run);
}

}  // namespace tercel
