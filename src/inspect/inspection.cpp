#include "inspect/inspection.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

#include "engine/measure.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"
#include "ops/views.h"
#include "passes/open_batch.h"
#include "passes/pipeline.h"
#include "passes/repair.h"
#include "vision/heads/head.h"

namespace tercel {
namespace {

void name_nodes(Graph& graph) {
  std::set<std::string> taken;
  for (Node& node : graph.nodes()) {
    if (node.name.empty() && !node.outputs.empty() && node.output() != nullptr)
      node.name = node.output()->name;
    while (!taken.insert(node.name).second) node.name += text("_{}", taken.size());
  }
}

void find_unsupported(const Graph& graph, std::vector<Inspection::Finding>& found) {
  for (const Node& node : graph.nodes()) {
    const NodeSource& source = node.source;
    for (const auto& [name, attribute] : source.attributes) {
      if (const auto* inner = std::get_if<std::shared_ptr<const Graph>>(&attribute))
        find_unsupported(**inner, found);
    }
    try {
      if (onnx::find_definition(source) == nullptr)
        fail(ErrorKind::unsupported, "no such operator in domain {}",
             source.domain.empty() ? "ai.onnx" : source.domain);
      onnx::bind_operator(source, node.outputs.size());
    } catch (const Error& error) {
      found.push_back({node.name, source.op_type, error.what()});
    }
  }
}

void count_weights(Inspection& inspection) {
  std::set<const Value*> seen;
  for (const Node& node : inspection.model.graph.nodes()) {
    for (const Value* input : node.inputs) {
      if (input == nullptr || !input->constant || input->dtype() == DType::i64 ||
          !seen.insert(input).second)
        continue;
      inspection.parameters += input->size();
      inspection.weight_bytes += input->type->byte_size();
    }
  }
}

/// Constant targets whose first size is the batch that the model declares, or 1 if that is open.
void find_baked_batch(Inspection& inspection) {
  const Model& model = inspection.model;
  if (model.inputs.empty() || !model.inputs[0].shape || model.inputs[0].shape->empty()) return;
  const Index batch = model.inputs[0].shape->front().size.value_or(1);
  for (const Node& node : model.graph.nodes()) {
    const std::string& op_type = node.source.op_type;
    const Value* target =
        op_type == "Reshape" ? node.input(1) : (op_type == "Resize" ? node.input(3) : nullptr);
    if (target == nullptr || !target->constant || target->size() == 0 || node.input(0) == nullptr ||
        node.input(0)->constant)
      continue;
    const Shape sizes = integers(target->constant);
    if (sizes[0] == batch)
      inspection.baked_batch.push_back({node.name, op_type, text("[{}]", join(sizes))});
  }
}

void find_task(Inspection& inspection, const LoadedModel& loaded) {
  try {
    const Head* head = recognise_head(Outline::of(loaded));
    if (head != nullptr) inspection.task = name_of(head->task);
    if (head != nullptr && head->task != Task::classify) inspection.head = head->name;
  } catch (const Error&) {
    // It takes no picture, so its task stays unknown.
  }
}

/// Views cost nothing, and keep alive what they look at.
Index peak_live_bytes(const Graph& graph) {
  std::unordered_map<const Value*, const Value*> owners;
  std::unordered_map<const Value*, std::size_t> uses_left;
  Index live = 0;
  Index peak = 0;
  const auto define = [&](const Value* value, const Value* owner) {
    if (value == nullptr || !value->type) return;
    owners[value] = owner;
    uses_left[owner] += value->uses();
    if (owner == value) peak = std::max(peak, live += value->type->byte_size());
  };
  for (const Value* input : graph.inputs()) define(input, input);
  for (const Node& node : graph.nodes()) {
    const bool is_view = node.as<ViewOperator>() && owners.contains(node.input(0));
    for (const Value* output : node.outputs)
      define(output, is_view ? owners[node.input(0)] : output);
    for (const Value* input : node.inputs) {
      if (owners.contains(input) && --uses_left[owners[input]] == 0)
        live -= owners[input]->type->byte_size();
    }
  }
  return peak;
}

void study_fused(Inspection& inspection, Graph graph) {
  fuse(graph);
  inspection.activation_bytes = peak_live_bytes(graph);
  std::map<std::string, std::string> makers;
  for (const Node& node : graph.nodes()) {
    inspection.flops += flops_of(node);
    for (const Value* output : node.outputs) {
      if (output != nullptr) makers[output->name] = node.name;
    }
  }
  // A value that is gone went into whatever makes the next one that is still there.
  for (const Node& node : std::views::reverse(inspection.model.graph.nodes())) {
    const Value* output = node.output();
    if (output == nullptr) continue;
    if (!makers.contains(output->name) && !output->readers.empty() &&
        output->readers.front()->output() != nullptr) {
      makers[output->name] = makers[output->readers.front()->output()->name];
    }
    const std::string& maker = makers[output->name];
    if (!maker.empty() && maker != node.name) inspection.fused_into[node.name] = maker;
  }
}

void time_layers(Inspection& inspection, LoadedModel& loaded, Graph lowered,
                 const TensorTypes& types) {
  Session session(loaded.compile(std::move(lowered)));
  const std::vector<Tensor> inputs = random_inputs(types);
  session.set_inputs(views_of(inputs));
  session.compute();
  for (const StepProfile& step : profile(session)) {
    inspection.seconds[step.nodes.front()] += step.seconds;
    for (const std::string& name : step.nodes) {
      if (name != step.nodes.front()) inspection.fused_into[name] = step.nodes.front();
    }
  }
}

void study_with_shapes(Inspection& inspection, const std::filesystem::path& path,
                       const InspectOptions& options) {
  Options settings = options.engine;
  if (!options.profile) settings.device = "cpu";
  LoadedModel loaded(path, settings);
  find_task(inspection, loaded);
  const TensorTypes types = loaded.input_types(options.shapes, options.batch);
  Graph graph = specialize(with_batch_of(loaded.model(), types).graph, types);
  name_nodes(graph);
  inspection.model.graph = graph.clone();
  inspection.has_shapes = true;
  lower(graph);
  study_fused(inspection, graph.clone());
  if (options.profile) time_layers(inspection, loaded, std::move(graph), types);
}

}  // namespace

Inspection inspect(const std::filesystem::path& path, const InspectOptions& options) {
  Inspection inspection{path.string()};
  inspection.model = in_context(inspection.file, [&] { return read_model_file(path).model; });
  count_weights(inspection);
  try {
    name_nodes(inspection.model.graph);
    repair(inspection.model);
    find_unsupported(inspection.model.graph, inspection.unsupported);
    find_baked_batch(inspection);
    study_with_shapes(inspection, path, options);
  } catch (const Error& error) {
    if (options.chip || options.profile) throw;
    inspection.obstacle = error.what();
  }
  if (options.chip) inspection.dla = dla::plan_for(inspection.model.graph, *options.chip);
  return inspection;
}

}  // namespace tercel
