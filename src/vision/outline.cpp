#include "vision/outline.h"

#include <algorithm>

#include "base/strings.h"
#include "engine/loaded_model.h"
#include "vision/settings.h"

namespace tercel {
namespace {

std::set<std::string> tail_of(const Value* output) {
  static const std::set<std::string> ends{"Conv",   "ConvInteger",   "QLinearConv",   "Gemm",
                                          "MatMul", "MatMulInteger", "QLinearMatMul", "Shape"};
  std::set<std::string> kinds;
  std::set<const Node*> seen;
  for (std::vector<const Value*> open{output}; !open.empty();) {
    const Node* node = open.back() != nullptr ? open.back()->producer : nullptr;
    open.pop_back();
    if (node == nullptr || ends.contains(node->source.op_type) || !seen.insert(node).second)
      continue;
    kinds.insert(node->source.op_type);
    // Quantisation scales lead back to earlier layers, which are no part of the tail.
    if (node->source.op_type == "DynamicQuantizeLinear") continue;
    open.insert(open.end(), node->inputs.begin(), node->inputs.end());
  }
  return kinds;
}

/// By the scores that go into suppression, or else into the choice of each box's class.
Index inner_classes_of(const Graph& specialised) {
  Index classes = 0;
  for (const Node& node : specialised.nodes()) {
    const std::string& kind = node.source.op_type;
    const bool is_choice = kind == "ArgMax";
    const bool is_onnx_nms = kind == "NonMaxSuppression";
    if (!is_choice && !is_onnx_nms && kind.find("NMS") == std::string::npos) continue;
    const Value* scores = node.input(is_choice ? 0 : 1);
    if (scores == nullptr || !scores->type || scores->rank() != 3) continue;
    classes = std::max(classes, scores->shape()[is_onnx_nms ? 1 : 2]);
  }
  return classes;
}

bool is_colour_axis(Index size) { return size == 1 || size == 3; }

bool is_picture(const TensorInfo& input) {
  const Shape& shape = input.shape;
  return shape.size() == 4 && (is_float(input.dtype) || input.dtype == DType::u8) &&
         (is_colour_axis(shape[1]) || is_colour_axis(shape[3]) || shape[1] < 0);
}

/// The height and width for a model that leaves them open.
Shape chosen_size(const LoadedModel& loaded) {
  const Settings settings(loaded.model().metadata);
  std::string usual = settings.entry("imgsz");
  if (usual.empty()) usual = loaded.outputs().at(0).shape.size() == 2 ? "224" : "640";
  return settings.get_quietly("size", usual, [](const std::string& value) {
    const Shape size = parse_shape(join(split(value, "[]()")));
    if (size.empty() || size.size() > 2) fail("write HEIGHTxWIDTH");
    return Shape{size.front(), size.back()};
  });
}

void find_picture(Outline& outline, const LoadedModel& loaded) {
  const std::vector<TensorInfo>& inputs = loaded.inputs();
  const auto picture = std::ranges::find_if(inputs, is_picture);
  if (picture == inputs.end() || loaded.outputs().empty()) {
    fail("it takes no picture (an input of Nx3xHxW or NxHxWx3); use `tercel run` with its tensors");
  }
  outline.picture_input = picture - inputs.begin();
  const Shape shape = loaded.built_shape(picture->name).value_or(picture->shape);
  if (shape.size() != 4) fail("input '{}' cannot be {}", picture->name, to_string(shape));
  outline.channels_last = !is_colour_axis(shape[1]) && is_colour_axis(shape[3]);
  outline.channels = shape[outline.channels_last ? 3 : 1] == 1 ? 1 : 3;
  outline.height = shape[outline.channels_last ? 1 : 2];
  outline.width = shape[outline.channels_last ? 2 : 3];
  if (outline.height < 0) outline.height = chosen_size(loaded)[0];
  if (outline.width < 0) outline.width = chosen_size(loaded)[1];
  constexpr Index max_side = 16384;
  if (std::min(outline.height, outline.width) < 1 ||
      std::max(outline.height, outline.width) > max_side) {
    fail("its input of {}x{} is empty or past the limit of {} a side", outline.height,
         outline.width, max_side);
  }
}

}  // namespace

Outline Outline::of(const LoadedModel& loaded) {
  Outline outline{&loaded.model()};
  in_context(loaded.path(), [&] { find_picture(outline, loaded); });
  const Graph& graph = loaded.model().graph;
  for (const Node& node : graph.nodes()) outline.operators.insert(node.source.op_type);

  const BatchedGraph one = in_context(
      loaded.path(), [&] { return specialize_for_batch(loaded.model(), outline.input_types(1)); });
  outline.inner_classes = inner_classes_of(one.graph);
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    const TensorInfo& declared = loaded.outputs()[i];
    const TensorType open{declared.dtype, declared.shape.empty() ? Shape{-1} : declared.shape};
    const TensorType type = one.graph.outputs()[i].value->type.value_or(open);
    outline.outputs.push_back(
        {declared.name, type.dtype, type.shape, tail_of(graph.outputs()[i].value)});
  }
  return outline;
}

std::string Outline::says(const std::string& key) const {
  return Settings(model->metadata).entry(key);
}

bool Outline::is_classifier() const {
  return std::ranges::all_of(outputs, [](const OutputOutline& output) {
    return is_float(output.dtype) && output.rank() > 0 && std::ranges::min(output.shape) > 0 &&
           std::ranges::max(output.shape) == element_count(output.shape);
  });
}

TensorTypes Outline::input_types(Index batch) const {
  TensorTypes types;
  for (const Declaration& input : model->inputs) {
    Shape shape;
    for (const Dimension& axis : input.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(axis.size.value_or(-1));
    }
    if (types.size() == picture_input) {
      shape = channels_last ? Shape{1, height, width, channels} : Shape{1, channels, height, width};
    } else if (input.name == "pixel_mask" && shape.size() == 3) {
      shape = {1, shape[1] < 0 ? height : shape[1], shape[2] < 0 ? width : shape[2]};
    } else if (shape.size() != 2 || shape[1] != 2) {
      fail("input '{}' is neither the picture nor its size; use `tercel run` with its tensors",
           input.name);
    }
    shape[0] = batch;
    types.push_back({input.dtype, std::move(shape)});
  }
  return types;
}

std::string Outline::describe_outputs() const {
  std::vector<std::string> parts;
  parts.reserve(outputs.size());
  for (const OutputOutline& output : outputs) {
    parts.push_back(text("'{}' {}", output.name, to_string(output.shape)));
  }
  return join(parts);
}

}  // namespace tercel
