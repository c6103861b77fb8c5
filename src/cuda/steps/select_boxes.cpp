#include "ops/select_boxes.h"

#include "cuda/kernels/select_boxes.h"
#include "cuda/steps/describe.h"
#include "cuda/steps/steps.h"

namespace tercel::cuda {
namespace {

SelectionInput selection_input(const Value* value, const Launcher& launcher) {
  if (value == nullptr) return {};
  const View& view = value->view.value();
  SelectionInput input{.data = launcher.address(value), .element = element_of(view.dtype)};
  for (Index axis = 0; axis < view.rank(); ++axis) input.strides[axis] = narrow(view.strides[axis]);
  return input;
}

}  // namespace

Variants select_boxes_variants(const Node& node) {
  const SelectionRule rule = node.as<SelectBoxes>()->rule;
  const bool gives_origins = node.as<SelectBoxes>()->gives_origins;
  const Shape& shape = node.input(SelectBoxes::scores_input)->shape();
  const Index batch = shape[0];
  const Index rows = shape[1];
  const Index classes = shape[2];
  const Index capacity = rows * (rule.best_class_only ? 1 : classes);
  const Index counter_bytes = round_up(batch * (1 + classes) * Index{sizeof(int)}, sizeof(Rank));

  const auto launch = [=, &node](Launcher launcher) {
    const auto output = [&](std::size_t which) { return launcher.address(node.outputs[which]); };
    int* const counters = reinterpret_cast<int*>(launcher.scratch);
    const SelectionArguments arguments{
        .rule = rule,
        .rows = narrow(rows),
        .classes = narrow(classes),
        .shares_boxes = node.input(SelectBoxes::boxes_input)->shape()[2] == 1,
        .boxes = selection_input(node.input(SelectBoxes::boxes_input), launcher),
        .scores = selection_input(node.input(SelectBoxes::scores_input), launcher),
        .objectness = selection_input(node.input(SelectBoxes::objectness_input), launcher),
        .capacity = narrow(capacity),
        .ranks = reinterpret_cast<Rank*>(launcher.scratch + counter_bytes),
        .listed = counters,
        .visits = counters + batch,
        .kept_counts = static_cast<int*>(output(SelectBoxes::counts_output)),
        .kept_boxes = static_cast<float*>(output(SelectBoxes::boxes_output)),
        .kept_scores = static_cast<float*>(output(SelectBoxes::scores_output)),
        .kept_classes = static_cast<int*>(output(SelectBoxes::classes_output)),
        .kept_origins =
            gives_origins ? static_cast<int*>(output(SelectBoxes::origins_output)) : nullptr};

    launcher.early = false;  // Neither kernel has anything to do before its input is ready.
    check(cudaMemsetAsync(counters, 0, counter_bytes, launcher.stream), "clearing counters");
    Geometry by_row = Geometry::covering(rows, collect_threads);
    by_row.grid.y = batch;
    launcher.launch(collect_candidates(), by_row, arguments);
    launcher.launch(suppress_candidates(), {dim3(batch), suppress_threads}, arguments);
  };
  return {{"select boxes", launch, counter_bytes + batch * capacity * Index{sizeof(Rank)}}};
}

}  // namespace tercel::cuda
