#include "quantize/qdq.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/graph_builder.h"
#include "ops/onnx/attributes.h"
#include "ops/reference.h"
#include "passes/pipeline.h"

namespace tercel::quantize {
namespace {

void insert_pair(Graph& graph, Value* x, const Grid& grid, Index opset, const Node* before) {
  const std::vector<Node*> readers = x->readers;
  Value* scale = graph.add_constant(x->name + "/scale", Tensor::from<float>({}, {grid.scale}));
  Value* zero = graph.add_constant(x->name + "/zero_point",
                                   Tensor::from<Index>({}, {grid.zero_point}).cast(DType::i8));
  const Node origin{x->name, {"", "", opset}};
  GraphBuilder b(graph, origin, before);
  Value* narrow = b.add_stated("QuantizeLinear", {x, scale, zero});
  Value* wide = b.add_stated("DequantizeLinear", {narrow, scale, zero});
  for (Node* reader : readers)
    graph.set_input(*reader, std::ranges::find(reader->inputs, x) - reader->inputs.begin(), wide);
}

void replace_weights(Graph& graph, Node& node, const IntegerLayer& layer) {
  const std::string name = node.input(1)->name;
  const std::vector<Value*> inputs{
      graph.add_constant(name + "/quantized", layer.weights),
      graph.add_constant(name + "/scale", layer.scales),
      graph.add_constant(name + "/zero_point", Tensor({DType::i8, layer.scales.shape()}))};
  const Node origin{name, {"", "", node.source.opset}};
  GraphBuilder b(graph, origin, &node);
  graph.set_input(node, 1, b.add_stated("DequantizeLinear", inputs, {{"axis", filter_axis(node)}}));
  if (layer.bias)
    graph.set_input(node, 2, graph.add_constant(node.output()->name + "/bias", layer.bias));
}

bool suits_winograd(const Node& layer) {
  const Shape& filters = layer.input(1)->shape();
  const auto is_one = [](Index step) { return step == 1; };
  return filters.size() == 4 && filters[1] >= 16 && filters[2] == 3 && filters[3] == 3 &&
         std::ranges::all_of(onnx::Attributes(layer.source, 1).integers("strides"), is_one);
}

}  // namespace

IntegerLayer quantize_layer(const Node& layer, const Grid& input, const ChannelMeans* means) {
  const Tensor original = layer.input(1)->constant.aligned();
  const std::span<const float> weights = original.values<float>();
  const Shape& shape = original.shape();
  const bool is_by_rows = filter_axis(layer) == 0;
  const Index filters = shape[is_by_rows ? 0 : 1];
  const Index channels = shape[is_by_rows ? 1 : 0];
  const Index length = original.size() / filters;
  const Index taps = length / channels;
  const Index groups = onnx::Attributes(layer.source, 1).integer("group", 1);
  const bool corrects = means != nullptr && layer.source.op_type != "MatMul" &&
                        std::ssize(means->exact) == channels * groups;

  // AVX2's product of bytes saturates where the weights of an even channel and the next add up to
  // more than 128. Layers that run by Winograd's method there do not use it.
  const bool limits_pairs = !suits_winograd(layer);

  IntegerLayer result{Tensor({DType::i8, shape}), Tensor({DType::f32, {filters}})};
  const std::span<std::int8_t> integers = result.weights.mutable_values<std::int8_t>();
  Reals bias = layer.input(2) != nullptr ? reals(layer.input(2)->constant) : Reals(filters);
  for (Index k = 0; k < filters; ++k) {
    const auto at = [&](Index i) { return is_by_rows ? k * length + i : i * filters + k; };
    // A runtime that adds the bias in 32-bit steps needs it to fit, also in a filter that is dead.
    float scale = std::max(static_cast<float>(std::abs(bias[k]) / input.scale * 0x1p-28), 1e-15F);
    for (Index i = 0; i < length; ++i) {
      if (!std::isfinite(weights[at(i)]))
        fail("{}: its weights are not finite; export the model again", layer.describe());
      scale = std::max(scale, std::abs(weights[at(i)]) / 127);
    }
    for (Index i = 0; limits_pairs && i + taps < length; ++i) {
      if (i / taps % 2 == 0)
        scale = std::max(scale, std::abs(weights[at(i)] + weights[at(i + taps)]) / 127);
    }
    result.scales.mutable_values<float>()[k] = scale;
    const Index first_channel = k * groups / filters * channels;
    for (Index i = 0; i < length; ++i) {
      const float steps = std::rint(weights[at(i)] / scale);
      integers[at(i)] = static_cast<std::int8_t>(steps);
      if (!corrects) continue;
      const Index channel = first_channel + i / taps;
      bias[k] += weights[at(i)] * means->exact[channel] - steps * scale * means->rounded[channel];
    }
  }
  if (corrects) result.bias = Tensor::from({filters}, bias).cast(DType::f32);
  return result;
}

void insert_pairs(Model& model, const Parameters& parameters, const Names& layers) {
  Graph& graph = model.graph;
  Names tensors;
  for (Names& group : groups_for(graph, layers)) tensors.merge(group);
  Index opset = 0;
  std::vector<Node*> nodes;
  for (Node& node : graph.nodes()) {
    nodes.push_back(&node);
    if (node.source.domain.empty()) opset = node.source.opset;
  }
  for (Node* node : nodes) {
    // A pair goes ahead of its first reader, after which no node reads the tensor itself.
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      Value* x = node->input(i);
      if (x == nullptr || x->constant || !tensors.contains(x->name) ||
          !parameters.grids.contains(x->name))
        continue;
      insert_pair(graph, x, parameters.grids.at(x->name), opset, node);
    }
    if (node->output() != nullptr && layers.contains(node->output()->name)) {
      replace_weights(graph, *node, parameters.layers.at(node->output()->name));
    }
  }
  prepare(model);
}

}  // namespace tercel::quantize
