#include "dla/rewrites.h"

#include <algorithm>

#include "dla/emitter.h"
#include "ops/conv.h"
#include "ops/onnx/rounding.h"
#include "ops/onnx/table.h"
#include "ops/pool.h"
#include "ops/reference.h"
#include "passes/pipeline.h"
#include "passes/repair.h"
#include "passes/rewrite.h"

namespace tercel::dla {
namespace {

bool is_float_node(const Node& node, std::string_view names) {
  return node.is_one_of(names) && node.has_fixed_types() && is_float(node.output()->dtype()) &&
         node.output()->size() > 0;
}

Tensor number(double value) { return Tensor::from<double>({}, {value}); }

/// The size of a MaxPool that keeps its input's size, with its window centred. Else empty.
Shape centred_window(const Node& node) {
  if (!is_float_node(node, "MaxPool") || !node.as<Pool>() || node.output()->rank() != 4) return {};
  Shape sizes;
  for (const WindowAxis& axis : node.as<Pool>()->window.resolve(node.input(0)->shape())) {
    if (axis.stride * axis.dilation != 1 || axis.pad_begin != axis.pad_end ||
        2 * axis.pad_begin + 1 != axis.kernel)
      return {};
    sizes.push_back(axis.kernel);
  }
  return sizes;
}

/// max_9(x) -> max_5(max_5(x)). The pools of 5, 9 and 13 in an SPP block come to share one chain.
bool chain_large_max_pool(Graph& graph, Node& node) {
  Shape rest = centred_window(node);
  if (rest.empty() || std::ranges::max(rest) <= 8) return false;
  Value* x = node.input(0);
  while (rest != Shape{1, 1}) {
    const Shape step{std::min<Index>(rest[0], 5), std::min<Index>(rest[1], 5)};
    rest = {rest[0] - step[0] + 1, rest[1] - step[1] + 1};
    const auto same = std::ranges::find_if(
        x->readers, [&](const Node* other) { return centred_window(*other) == step; });
    if (same != x->readers.end() && graph.is_before(node, **same)) graph.move_node(**same, &node);
    const Shape pads{step[0] / 2, step[1] / 2, step[0] / 2, step[1] / 2};
    x = same != x->readers.end()
            ? (*same)->output()
            : Emitter{graph, node}.add("MaxPool", {x}, {{"kernel_shape", step}, {"pads", pads}});
  }
  return replace_node(graph, node, x);
}

/// Pairs of factors, none above `most`, whose products are `sizes`. What cannot be split so is left
/// in `sizes`.
std::vector<Shape> take_factors(Shape& sizes, Index most) {
  std::vector<Shape> factors;
  while (true) {
    Shape pair{most, most};
    for (const int i : {0, 1}) {
      while (sizes[i] % pair[i] != 0) --pair[i];
      sizes[i] /= pair[i];
    }
    if (pair == Shape{1, 1}) return factors;
    factors.push_back(pair);
  }
}

bool pools_whole_map(const Node& node) {
  if (!is_float_node(node, "GlobalAveragePool GlobalMaxPool ReduceMean AveragePool") ||
      node.input(0)->rank() != 4 || node.input(0)->size() == 0)
    return false;
  const Shape& x = node.input(0)->shape();
  if (const auto* pool = node.as<Pool>()) {
    return pool->window.kernel == Shape{x[2], x[3]} && std::max(x[2], x[3]) > 8 &&
           std::ranges::all_of(pool->window.resolve(x), [](const WindowAxis& axis) {
             return axis.pad_begin + axis.pad_end == 0;
           });
  }
  if (!node.is_one_of("ReduceMean")) return true;
  Shape axes = node.input(1) != nullptr ? integers(node.input(1)->constant)
                                        : onnx::Attributes(node.source, 1).integers("axes");
  for (Index& axis : axes) axis = normalize_axis(axis, 4);
  return std::ranges::is_permutation(axes, Shape{2, 3});
}

/// A pool of the whole map -> pools of at most 8, then a depthwise convolution for a larger prime.
bool chain_global_pool(Graph& graph, Node& node) {
  if (!pools_whole_map(node)) return false;
  const bool is_max = node.is_one_of("GlobalMaxPool");
  Value* x = node.input(0);
  const Index channels = x->shape()[1];
  Shape rest{x->shape()[2], x->shape()[3]};
  const std::vector<Shape> windows = take_factors(rest, 8);
  if (std::ranges::max(rest) > (is_max ? 1 : 32)) return false;
  Emitter emit{graph, node};
  for (const Shape& window : windows) {
    x = emit.add(is_max ? "MaxPool" : "AveragePool", {x},
                 {{"kernel_shape", window}, {"strides", window}});
  }
  if (rest != Shape{1, 1}) {
    const Tensor weights =
        broadcast(number(1.0 / element_count(rest)), {channels, 1, rest[0], rest[1]});
    x = emit.add("Conv", {x, emit.constant(weights)},
                 {{"kernel_shape", rest}, {"group", channels}});
  }
  return replace_node(graph, node, node.output()->rank() == 4 ? x : emit.add("Flatten", {x}));
}

/// The map that `rows` holds flattened, with a row for each image, or null.
Value* unflattened(const Value* rows) {
  if (rows->producer == nullptr || rows->rank() != 2 ||
      !is_float_node(*rows->producer, "Flatten Reshape Squeeze"))
    return nullptr;
  Value* map = rows->producer->input(0);
  return map->rank() == 4 && map->shape()[0] == rows->shape()[0] ? map : nullptr;
}

/// Gemm(Flatten(x)) -> Flatten(Conv(x)), and likewise for an activation, so that a classifier's
/// last layers keep four dimensions.
bool move_flatten_last(Graph& graph, Node& node) {
  if (!is_float_node(node, "Gemm MatMul Relu Sigmoid Tanh HardSwish")) return false;
  Value* map = unflattened(node.input(0));
  if (map == nullptr) return false;
  Emitter emit{graph, node};
  if (node.inputs.size() == 1)
    return replace_node(graph, node,
                        emit.add("Flatten", {emit.add(node.source.op_type.c_str(), {map})}));

  onnx::Attributes a(node.source, 1);
  Value* weights = node.input(1);
  Value* bias = node.input(2);
  Shape shape = map->shape();
  shape[0] = node.output()->shape().back();
  if (!weights->constant || weights->rank() != 2 || a.flag("transA") || a.real("alpha", 1) != 1 ||
      a.real("beta", 1) != 1 || std::max(shape[2], shape[3]) > 32 ||
      (bias != nullptr && !(bias->constant && bias->shape() == Shape{shape[0]}))) {
    return false;
  }
  Builder b(graph, node);
  Values inputs{map, b.reshape(a.flag("transB") ? weights : b.transpose(weights, {1, 0}), shape)};
  if (bias != nullptr) inputs.push_back(bias);
  return replace_node(
      graph, node,
      emit.add("Flatten",
               {emit.add("Conv", inputs, {{"kernel_shape", Shape{shape[2], shape[3]}}})}));
}

/// x^2 -> x x, and x / c -> x (1 / c).
bool multiply_instead(Graph& graph, Node& node) {
  if (!is_float_node(node, "Pow Div") || !node.input(1)->constant) return false;
  Emitter emit{graph, node};
  Value* x = node.input(0);
  Reals values = reals(node.input(1)->constant);
  if (node.is_one_of("Pow")) {
    return values == Reals{2} && x->type == node.output()->type &&
           replace_node(graph, node, emit.add("Mul", {x, x}));
  }
  if (onnx::is_rounded_soon(node)) return false;
  for (double& value : values) value = 1 / value;
  Value* inverse = emit.constant(Tensor::from(node.input(1)->shape(), values));
  if (!std::ranges::all_of(reals(inverse->constant),
                           [](double value) { return std::isnormal(value); }))
    return false;
  return replace_node(graph, node, emit.add("Mul", {x, inverse}));
}

/// Gives both inputs of a sum or a product the output's shape: a constant by writing it out, and
/// one value a channel, as in squeeze-and-excite, by nearest upsampling.
bool spell_out_broadcast(Graph& graph, Node& node) {
  if (!is_float_node(node, "Add Sub Mul") || node.output()->rank() < 4) return false;
  const Shape& shape = node.output()->shape();
  Emitter emit{graph, node};
  for (std::size_t i = 0; i < 2; ++i) {
    Value* x = node.input(i);
    if (x->shape() == shape || (x->constant && is_scale(*x, shape))) continue;
    Shape rest{shape[2], shape[3]};
    const std::vector<Shape> scales = take_factors(rest, 32);
    if (x->constant) {
      x = emit.constant(broadcast(x->constant, shape));
    } else if (shape.size() == 4 && x->shape() == Shape{shape[0], shape[1], 1, 1} &&
               rest == Shape{1, 1}) {
      for (const Shape& scale : scales) {
        Value* factors = graph.add_constant(
            "scales", Tensor::from<Index>({4}, {1, 1, scale[0], scale[1]}).cast(DType::f32));
        x = emit.add(node.source.opset < 10 ? "Upsample" : "Resize", {x, factors});
      }
    } else {
      continue;
    }
    graph.set_input(node, i, x);
    return true;
  }
  return false;
}

bool spell_out_hard_activation(Graph& graph, Node& node) {
  if (!is_float_node(node, "HardSigmoid HardSwish")) return false;
  const bool is_swish = node.is_one_of("HardSwish");
  onnx::Attributes a(node.source, 1);
  Emitter emit{graph, node};
  Value* y = emit.add(
      "Mul", {node.input(0), emit.constant(number(a.real("alpha", is_swish ? 1.0F / 6 : 0.2F)))});
  y = emit.add("Add", {y, emit.constant(number(a.real("beta", 0.5F)))});
  y = emit.add("Clip", {y}, {{"min", 0.0F}, {"max", 1.0F}});
  return replace_node(graph, node, is_swish ? emit.add("Mul", {node.input(0), y}) : y);
}

/// Conv(Pad(x)) -> Conv(x), for padding with zeros.
bool absorb_padding(Graph& graph, Node& node) {
  const Node* pad = node.as<Conv>() && node.has_fixed_types() ? node.input(0)->producer : nullptr;
  if (pad == nullptr || !is_float_node(*pad, "Pad") || pad->input(3) != nullptr ||
      pad->output()->rank() != 4)
    return false;
  onnx::Attributes a(pad->source, 1);
  const Shape added =
      pad->input(1) != nullptr ? integers(pad->input(1)->constant) : a.integers("pads");
  const Value* fill = pad->input(2);
  if ((a.has("mode") && a.string("mode") != "constant") || a.real("value", 0) != 0 ||
      (fill != nullptr && !(fill->constant && reals(fill->constant) == Reals{0})) ||
      std::ranges::min(added) < 0 || added[0] + added[1] + added[4] + added[5] > 0) {
    return false;
  }
  const std::vector<WindowAxis> axes =
      node.as<Conv>()->window.resolve(node.input(0)->shape(), node.input(1)->shape());
  node.source.attributes.erase("auto_pad");
  node.source.attributes["pads"] = Shape{axes[0].pad_begin + added[2], axes[1].pad_begin + added[3],
                                         axes[0].pad_end + added[6], axes[1].pad_end + added[7]};
  node.op = onnx::bind_operator(node.source, 1);
  graph.set_input(node, 0, pad->input(0));
  return true;
}

bool resize_by_scales(Graph& graph, Node& node) {
  if (!is_float_node(node, "Resize") || node.input(3) == nullptr ||
      node.input(3)->size() != node.output()->rank())
    return false;
  onnx::Attributes a(node.source, 1);
  if (a.has("axes") ||
      (a.has("keep_aspect_ratio_policy") && a.string("keep_aspect_ratio_policy") != "stretch")) {
    return false;
  }
  Shape scales = node.output()->shape();
  for (std::size_t axis = 0; axis < scales.size(); ++axis) {
    if (scales[axis] % node.input(0)->shape()[axis] != 0) return false;
    scales[axis] /= node.input(0)->shape()[axis];
  }
  Value* factors =
      graph.add_constant("scales", Tensor::from({std::ssize(scales)}, scales).cast(DType::f32));
  graph.set_inputs(node, {node.input(0), node.input(1), factors});
  return true;
}

template <Chip Target>
void apply_rewrites(Graph& graph) {
  // Concatenations come first, so that the slices of a Focus layer become one convolution.
  rewrite(graph, {[](Graph& g, Node& node) {
            return node.is_one_of("Concat") && rearrange_by_convolution(g, node, Target);
          }});
  rewrite(graph, {chain_large_max_pool, chain_global_pool, move_flatten_last, multiply_instead,
                  spell_out_hard_activation, spell_out_broadcast, absorb_padding, resize_by_scales,
                  [](Graph& g, Node& node) { return rearrange_by_convolution(g, node, Target); }});
}

}  // namespace

Declaration declare(const std::string& name, const Value& value, const Declaration& fallback) {
  if (!value.type) return {name, fallback.dtype, fallback.shape};
  Declaration declared{name, value.dtype(), std::vector<Dimension>()};
  for (const Index size : value.shape()) declared.shape->push_back({size});
  return declared;
}

Model rewrite_for(const Model& prepared, const TensorTypes& inputs, Chip chip) {
  Model model{specialize(prepared.graph, inputs), {}, {}, prepared.metadata, prepared.producer};
  chip == Chip::orin ? apply_rewrites<Chip::orin>(model.graph)
                     : apply_rewrites<Chip::xavier>(model.graph);
  for (const Value* input : model.graph.inputs())
    model.inputs.push_back(declare(input->name, *input));
  for (const auto& [name, value] : model.graph.outputs()) {
    model.outputs.push_back(declare(name, *value, prepared.outputs[model.outputs.size()]));
  }
  repair(model);
  model.repairs.clear();
  return model;
}

}  // namespace tercel::dla
