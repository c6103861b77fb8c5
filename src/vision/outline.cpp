#include "vision/outline.h"

#include <algorithm>

#include "base/strings.h"
#include "engine/loaded_model.h"
#include "vision/heads/head.h"

namespace tercel {
namespace {

void find_tail(OutputOutline& outline, const Value* output) {
  constexpr const char* ends =
      "Conv ConvInteger QLinearConv ConvTranspose Gemm MatMul MatMulInteger QLinearMatMul Shape";
  std::set<const Node*> seen;
  for (std::vector<const Value*> open{output}; !open.empty();) {
    const Value* value = open.back();
    open.pop_back();
    const Node* node = value != nullptr ? value->producer : nullptr;
    if (node == nullptr || node->is_one_of(ends) || !seen.insert(node).second) continue;
    outline.tail.insert(node->source.op_type);
    if (value->type) outline.tail_shapes.insert(value->shape());
    // Quantisation scales lead back to earlier layers, which are no part of the tail.
    if (node->source.op_type == "DynamicQuantizeLinear") continue;
    open.insert(open.end(), node->inputs.begin(), node->inputs.end());
  }
}

/// The value from which `value` was only moved, resized or converted.
const Value* origin_of(const Value* value) {
  constexpr const char* movers =
      "Cast DequantizeLinear Dropout Flatten Identity QuantizeLinear Reshape Resize Squeeze "
      "Transpose Unsqueeze Upsample";
  while (value->producer != nullptr && value->producer->is_one_of(movers) &&
         value->producer->input(0) != nullptr) {
    value = value->producer->input(0);
  }
  return value;
}

void find_parts(OutputOutline& outline, const Value& joined) {
  if (!joined.type || joined.producer == nullptr || !joined.producer->is_one_of("Concat")) return;
  for (const Value* part : joined.producer->inputs) {
    if (part == nullptr || !part->type || part->rank() != joined.rank()) continue;
    const auto differing = std::ranges::mismatch(part->shape(), joined.shape()).in1;
    if (differing != part->shape().end()) outline.parts.push_back(*differing);
  }
}

float step_of_output(const Value& output) {
  const Node* node = output.producer;
  while (node != nullptr && node->is_one_of("Cast Identity Transpose") && node->input(0) != nullptr)
    node = node->input(0)->producer;
  const Value* scale =
      node != nullptr && node->is_one_of("DequantizeLinear") ? node->input(1) : nullptr;
  const bool is_whole = scale != nullptr && scale->constant && scale->constant.size() == 1;
  return is_whole ? scale->constant.to_vector<float>()[0] : 0;
}

/// By the scores that go into suppression, or else into the choice of each box's class.
Index inner_classes_of(const Graph& specialised) {
  Index classes = 0;
  for (const Node& node : specialised.nodes()) {
    const std::string& kind = node.source.op_type;
    const Node* reader =
        node.outputs.empty() || node.output() == nullptr ? nullptr : node.output()->only_reader();
    const bool ranks_boxes = kind == "ReduceMax" && reader != nullptr && reader->is_one_of("TopK");
    const bool is_choice = kind == "ArgMax" || ranks_boxes;
    const bool is_onnx_nms = kind == "NonMaxSuppression";
    if (!is_choice && !is_onnx_nms && kind.find("NMS") == std::string::npos) continue;
    const Value* scores = node.input(is_choice ? 0 : 1);
    if (scores == nullptr || !scores->type || scores->rank() != 3) continue;
    classes = std::max(classes, scores->shape()[is_onnx_nms ? 1 : 2]);
  }
  return classes;
}

Index first_stride_of(const Graph& graph) {
  const auto first = std::ranges::find_if(
      graph.nodes(), [](const Node& it) { return it.is_one_of("Conv ConvInteger QLinearConv"); });
  if (first == graph.nodes().end()) return 0;
  const auto found = first->source.attributes.find("strides");
  const auto* strides = found != first->source.attributes.end()
                            ? std::get_if<std::vector<Index>>(&found->second)
                            : nullptr;
  return strides != nullptr && !strides->empty() ? strides->front() : 1;
}

bool is_colour_axis(Index size) { return size == 1 || size == 3; }

bool is_picture(const TensorInfo& input) {
  const Shape& shape = input.shape;
  if (!is_float(input.dtype) && input.dtype != DType::u8 && input.dtype != DType::i32) return false;
  if (shape.size() == 3) return shape[0] == 3;
  return shape.size() == 4 &&
         (is_colour_axis(shape[1]) || is_colour_axis(shape[3]) || shape[1] < 0);
}

/// What the settings say of a size that the model leaves open.
std::optional<InputSize> stated_size(const LoadedModel& loaded) {
  const Settings settings(loaded.model().metadata);
  if (settings.given("size").empty() && settings.entry("imgsz").empty()) return std::nullopt;
  return settings.get_quietly("size", settings.entry("imgsz"), [](const std::string& value) {
    const Shape size = parse_shape(join(split(value, "[]()")));
    if (size.empty() || size.size() > 2) fail("write HEIGHTxWIDTH");
    return InputSize{size.front(), size.back()};
  });
}

void find_picture(Outline& outline, const LoadedModel& loaded) {
  const std::vector<TensorInfo>& inputs = loaded.inputs();
  const auto picture = std::ranges::find_if(inputs, is_picture);
  if (picture == inputs.end() || loaded.outputs().empty()) {
    fail("it takes no picture (an input of Nx3xHxW or NxHxWx3); use `tercel run` with its tensors");
  }
  outline.picture_input = picture - inputs.begin();
  outline.has_batch_axis = picture->shape.size() == 4;
  Shape shape = loaded.built_shape(picture->name).value_or(picture->shape);
  if (shape.size() != picture->shape.size())
    fail("input '{}' cannot be {}", picture->name, to_string(shape));
  if (!outline.has_batch_axis) shape.insert(shape.begin(), 1);
  outline.channels_last = !is_colour_axis(shape[1]) && is_colour_axis(shape[3]);
  outline.channels = shape[outline.channels_last ? 3 : 1] == 1 ? 1 : 3;
  outline.height = shape[outline.channels_last ? 1 : 2];
  outline.width = shape[outline.channels_last ? 2 : 3];
  if (outline.height >= 0 && outline.width >= 0) return;
  if (const std::optional<InputSize> stated = stated_size(loaded)) {
    if (outline.height < 0) outline.height = stated->height;
    if (outline.width < 0) outline.width = stated->width;
  }
  outline.is_height_open = outline.height < 0;
  outline.is_width_open = outline.width < 0;
}

Tensor value_of_other_input(const Declaration& input, InputSize size) {
  const OtherInput* known = nullptr;
  for (const Head* head : all_heads()) {
    for (const OtherInput& other : head->other_inputs) {
      if (other.name == input.name) return other.value(input, size).cast(input.dtype);
      if (other.resembles != nullptr && other.resembles(input)) known = &other;
    }
  }
  if (known != nullptr) return known->value(input, size).cast(input.dtype);
  fail("input '{}' is neither the picture nor its size; use `tercel run` with its tensors",
       input.name);
}

/// The rest of an outline that has its picture.
Outline outline_at(Outline outline, const LoadedModel& loaded, InputSize wanted) {
  const InputSize size = outline.allowed(wanted);
  constexpr Index max_side = 16384;
  if (std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > max_side) {
    fail("its input of {}x{} is empty or past the limit of {} a side", size.height, size.width,
         max_side);
  }
  outline.height = size.height;
  outline.width = size.width;
  for (const Declaration& input : loaded.model().inputs) {
    const bool is_other = outline.other_inputs.size() != outline.picture_input;
    outline.other_inputs.push_back(is_other ? value_of_other_input(input, size) : Tensor());
  }

  const Graph& graph = loaded.model().graph;
  for (const Node& node : graph.nodes()) outline.operators.insert(node.source.op_type);
  const BatchedGraph one = specialize_for_batch(loaded.model(), outline.input_types(1));
  outline.first_stride = first_stride_of(graph);
  outline.inner_classes = inner_classes_of(one.graph);
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    const TensorInfo& declared = loaded.outputs()[i];
    const Value* stated = graph.outputs()[i].value;
    const Value* typed = one.graph.outputs()[i].value;
    const TensorType open{declared.dtype, declared.shape.empty() ? Shape{-1} : declared.shape};
    const TensorType type = typed->type.value_or(open);
    OutputOutline output{declared.name, type.dtype, type.shape};
    find_tail(output, stated);
    find_tail(output, typed);
    if (const Node* last = origin_of(stated)->producer) output.last = last->source.op_type;
    find_parts(output, *origin_of(typed));
    output.step = step_of_output(*stated);
    outline.outputs.push_back(std::move(output));
  }
  return outline;
}

/// Before its head is known, a model is tried at the heads' sizes until it takes one.
Outline outline_at_any_size(const Outline& outline, const LoadedModel& loaded) {
  const Index side = loaded.outputs()[0].shape.size() == 2 ? 224 : 640;
  try {
    return outline_at(outline, loaded, {side, side});
  } catch (const Error&) {
    std::set<InputSize> sizes;
    for (const Head* head : all_heads()) sizes.insert(outline.allowed(head->size));
    sizes.erase(outline.allowed({side, side}));
    for (const InputSize size : sizes) {
      try {
        return outline_at(outline, loaded, size);
      } catch (const Error&) {
        // The first failure is the one to report.
      }
    }
    throw;
  }
}

}  // namespace

bool OutputOutline::is_named(std::string_view words) const {
  const std::string lower = lowercase(name);
  return std::ranges::any_of(split(words, " "), [&](std::string_view word) {
    return lower.find(word) != std::string::npos;
  });
}

bool OutputOutline::is_list() const {
  return is_float(dtype) && rank() > 0 && std::ranges::min(shape) > 0 &&
         std::ranges::max(shape) == element_count(shape);
}

Outline Outline::of(const LoadedModel& loaded, std::optional<InputSize> size) {
  return in_context(loaded.path(), [&] {
    Outline outline{&loaded.model()};
    find_picture(outline, loaded);
    return size ? outline_at(outline, loaded, *size) : outline_at_any_size(outline, loaded);
  });
}

std::string Outline::says(const std::string& key) const {
  return Settings(model->metadata).entry(key);
}

std::optional<std::size_t> Outline::output_named(std::string_view name) const {
  const auto found = std::ranges::find(outputs, name, &OutputOutline::name);
  if (found == outputs.end()) return std::nullopt;
  return found - outputs.begin();
}

bool Outline::is_classifier() const {
  return std::ranges::all_of(outputs, &OutputOutline::is_list);
}

TensorTypes Outline::input_types(Index batch) const {
  TensorTypes types;
  for (const Declaration& input : model->inputs) {
    const bool is_other = types.size() != picture_input;
    Shape shape = is_other        ? other_inputs[types.size()].shape()
                  : channels_last ? Shape{1, height, width, channels}
                                  : Shape{1, channels, height, width};
    if (!shape.empty()) shape[0] = batch;
    if (!is_other && !has_batch_axis) shape.erase(shape.begin());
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
