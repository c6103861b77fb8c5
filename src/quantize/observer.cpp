#include "quantize/observer.h"

#include <algorithm>

#include "compiler/compiler.h"
#include "engine/runner.h"
#include "passes/pipeline.h"

namespace tercel::quantize {
namespace {

Graph graph_that_shows(const Model& model, const Names& tensors, const Sample& like) {
  Graph whole = model.graph.clone();
  whole.clear_outputs();
  const auto show = [&](Value* x) {
    if (x != nullptr && tensors.contains(x->name)) whole.add_output(x->name, x);
  };
  std::ranges::for_each(whole.inputs(), show);
  for (const Node& node : whole.nodes()) std::ranges::for_each(node.outputs, show);

  Graph graph = specialize(whole, types_of(like));
  lower(graph);
  fuse(graph);
  return graph;
}

}  // namespace

Observer::Observer(const Model& model, const Names& tensors, const Sample& like,
                   std::shared_ptr<Backend> backend)
    : session_(compile(graph_that_shows(model, tensors, like), std::move(backend))) {}

void Observer::run(const Sample& sample, const Look& look) {
  session_.set_inputs(views_of(sample));
  session_.compute();
  const std::vector<TensorView>& outputs = session_.fetch_outputs();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!is_float(outputs[i].dtype)) continue;
    const Tensor contents({outputs[i].dtype, outputs[i].shape}, outputs[i].data, nullptr);
    look(session_.plan().graph.outputs()[i].name, contents.cast(DType::f32));
  }
}

}  // namespace tercel::quantize
