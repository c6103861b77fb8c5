#include "vision/heads/builder.h"

namespace tercel {
namespace {

/// What a head's nodes are named after.
const Node head_origin{.name = "head", .source = {"Head"}};

}  // namespace

HeadBuilder::HeadBuilder(Graph& graph, const Outline& model_outline, Settings& model_settings,
                         const PredictorOptions& chosen)
    : Builder(graph, head_origin, nullptr),
      outline(model_outline),
      settings(model_settings),
      options(chosen),
      extended_(graph),
      own_outputs_(graph.outputs()) {}

Value* HeadBuilder::own_output(std::size_t index) const {
  const auto& [name, value] = own_outputs_.at(index);
  if (!value->type) fail("the shape of output '{}' depends on data; try another --head", name);
  return value;
}

Value* HeadBuilder::in_pixels(Value* boxes) {
  const auto width = static_cast<float>(outline.width);
  const auto height = static_cast<float>(outline.height);
  return times(boxes, floats({4}, {width, height, width, height}));
}

std::size_t HeadBuilder::give(Value* value) {
  if (!value->is_output()) extended_.add_output(value->name, value);
  return value->output_positions.front();
}

}  // namespace tercel
