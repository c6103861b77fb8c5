// Rewrites around layers: Conv and Linear nodes with constant weights.

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "graph/remarks.h"
#include "ops/builder.h"
#include "ops/conv.h"
#include "ops/pool.h"
#include "ops/quantized.h"
#include "ops/views.h"
#include "passes/fusion/patterns.h"
#include "passes/fusion/rules.h"
#include "passes/rewrite.h"

namespace tercel::fusion {
namespace {

/// Channels that start at a multiple of this lie where a kernel can read them, on any back end.
constexpr Index channel_multiple = 8;

/// A layer's node, taken apart so that a rewrite can change some parts and add it again.
struct Layer {
  const Node* node = nullptr;
  Epilogue epilogue;
  std::vector<Value*> inputs;  ///< All four of LayerInput.

  static std::optional<Layer> of(const Node* node) {
    if (node == nullptr || !node->has_fixed_types()) return std::nullopt;
    const auto* conv = node->as<Conv>();
    const auto* linear = node->as<Linear>();
    if (conv == nullptr && linear == nullptr) return std::nullopt;
    Layer layer{node, conv != nullptr ? conv->epilogue : linear->epilogue, node->inputs};
    layer.inputs.resize(residual_input + 1);
    const Value* bias = layer.inputs[bias_input];
    if (!layer.weights() || (bias != nullptr && !bias->constant)) return std::nullopt;
    return layer;
  }

  const Tensor& weights() const { return inputs[weights_input]->constant; }
  Index channels() const { return weights().shape()[0]; }
  Index channel_axis() const { return node->as<Conv>() ? 1 : node->output()->rank() - 1; }
  bool has_activation() const { return epilogue.activation.kind != UnaryKind::identity; }
  bool has_residual() const { return epilogue.residual != Residual::none; }

  Tensor bias() const {
    const Value* value = inputs[bias_input];
    return value != nullptr ? value->constant : Tensor({weights().dtype(), {channels()}});
  }

  void set_constant(Graph& graph, LayerInput input, const Tensor& tensor) {
    inputs[input] = graph.add_constant(node->name, tensor.cast(node->output()->dtype()));
  }

  Value* add_to(Graph& graph, const Node& before) const {
    const auto with_epilogue = [&](auto op) -> std::shared_ptr<const Operator> {
      op.epilogue = epilogue;
      return std::make_shared<decltype(op)>(std::move(op));
    };
    const auto* conv = node->as<Conv>();
    return add_like(graph, before, *node,
                    conv != nullptr ? with_epilogue(*conv) : with_epilogue(*node->as<Linear>()),
                    inputs);
  }
};

/// `scale * data + shift`, with one scale and one shift for each channel of a layer.
struct ChannelAffine {
  Layer layer;
  std::vector<float> scale;
  std::vector<float> shift;
};

std::optional<ChannelAffine> as_channel_affine(const Node& node) {
  const auto product = as_binary(&node, BinaryKind::multiply);
  const auto binary = product ? product : as_binary(&node, BinaryKind::add);
  const Unary* unary = as_unary(&node);
  if (!binary && (unary == nullptr || unary->kind != UnaryKind::affine)) return std::nullopt;
  auto [data, constant] = binary.value_or(BinaryMatch{node.input(0)});
  if (binary && data->constant) std::swap(data, constant);
  const auto layer = Layer::of(private_producer(data));
  if (!layer) return std::nullopt;

  ChannelAffine affine{*layer, std::vector(layer->channels(), binary ? 1 : unary->alpha),
                       std::vector(layer->channels(), binary ? 0 : unary->beta)};
  if (!binary) return affine;
  const auto values = constant_along(*constant, *data, layer->channel_axis());
  if (!values) return std::nullopt;
  (product ? affine.scale : affine.shift) = *values;
  return affine;
}

/// Whether two layers differ only in their weights and how many channels they make.
bool are_siblings(const Layer& a, const Layer& b) {
  const auto plain = [](const Layer& layer) {
    const auto* conv = layer.node->as<Conv>();
    return !layer.has_residual() && layer.channels() % channel_multiple == 0 &&
           (conv == nullptr || conv->groups == 1);
  };
  const auto* conv_a = a.node->as<Conv>();
  const auto* conv_b = b.node->as<Conv>();
  const bool same_window =
      conv_a != nullptr && conv_b != nullptr ? conv_a->window == conv_b->window : conv_a == conv_b;
  return a.node != b.node && a.inputs[data_input] == b.inputs[data_input] && plain(a) && plain(b) &&
         same_window && a.epilogue.activation == b.epilogue.activation &&
         std::ranges::equal(std::span(a.weights().shape()).subspan(1),
                            std::span(b.weights().shape()).subspan(1));
}

/// Whether `first` and `second` can lie side by side without costing a Concat a copy.
bool may_be_adjacent(const Value* first, const Value* second, Index axis) {
  const auto keeps_together = [&](const Node* reader) {
    const auto* concat = reader->as<Concat>();
    const auto pair = std::array{first, second};
    return concat == nullptr ||
           (concat->axis == axis && !std::ranges::search(reader->inputs, pair).empty());
  };
  return !first->is_output() && !second->is_output() &&
         std::ranges::all_of(first->readers, keeps_together) &&
         std::ranges::all_of(second->readers, keeps_together);
}

Tensor joined(const Tensor& first, const Tensor& second, Index axis) {
  return evaluate(Concat(axis), {first, second.cast(first.dtype())}).front();
}

void merge_layers(Graph& graph, const Layer& first, const Layer& second, const Node& before) {
  Layer merged = first;
  merged.set_constant(graph, weights_input, joined(first.weights(), second.weights(), 0));
  merged.set_constant(graph, bias_input, joined(first.bias(), second.bias(), 0));
  Value* both = merged.add_to(graph, before);
  Index start = 0;
  for (const Layer* layer : {&first, &second}) {
    Value* old = layer->node->output();
    const auto slice = std::make_shared<SliceView>(layer->channel_axis(), start, layer->channels());
    graph.replace_uses(old, graph.add(old->name, "Slice", slice, {both}, &before));
    start += layer->channels();
  }
}

/// Whether each pixel of a layer's output comes from that pixel of a tensor which its producer can
/// as well write into a Concat.
bool reads_joinable_pixels(const Layer& layer) {
  const auto* conv = layer.node->as<Conv>();
  const Value& x = *layer.inputs[data_input];
  if (conv == nullptr || conv->groups != 1 || x.rank() != 4) return false;
  const auto is_same_pixel = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
  };
  const auto has_a_place = [](const Node* reader) { return reader->as<Concat>() != nullptr; };
  return std::ranges::all_of(conv->window.resolve(x.shape(), layer.weights().shape()),
                             is_same_pixel) &&
         x.shape()[1] % channel_multiple == 0 && (producer_as<Conv>(&x) || producer_as<Pool>(&x)) &&
         !x.is_output() && std::ranges::none_of(x.readers, has_a_place);
}

}  // namespace

/// layer(x) * scale + shift -> layer(x), with other weights and another bias.
bool fold_constant_into_layer(Graph& graph, Node& node) {
  auto affine = as_channel_affine(node);
  if (!affine || affine->layer.has_activation() || affine->layer.has_residual()) return false;
  auto& [layer, scale, shift] = *affine;
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (!std::ranges::all_of(scale, is_finite)) return false;

  if (std::ranges::any_of(scale, [](float factor) { return factor != 1; })) {
    if (layer.weights().dtype() != DType::f32) {
      return decline(
          node, "not folded into the layer: scaled, its weights might leave the range of FP16");
    }
    std::vector<float> weights = layer.weights().to_vector<float>();
    for (std::size_t i = 0; i < weights.size(); ++i) {
      weights[i] *= scale[i / (weights.size() / scale.size())];
    }
    layer.set_constant(graph, weights_input, Tensor::from(layer.weights().shape(), weights));
  }
  std::vector<float> bias = layer.bias().to_vector<float>();
  for (std::size_t i = 0; i < bias.size(); ++i) bias[i] = bias[i] * scale[i] + shift[i];
  layer.set_constant(graph, bias_input, Tensor::from({layer.channels()}, bias));
  return replace_node(graph, node, layer.add_to(graph, node));
}

/// activation(layer(x)) -> layer(x), with the activation applied before the tile is stored.
bool fuse_activation_into_layer(Graph& graph, Node& node) {
  const Unary* activation = as_unary(&node);
  if (activation == nullptr) return false;
  auto layer = Layer::of(node.input(0)->producer);
  if (!layer) return false;
  if (!suits_epilogue(activation->kind)) {
    return decline(node, "not fused into the layer: no epilogue has this function");
  }
  if (layer->has_activation())
    return decline(node, "not fused into the layer: it has an activation");
  if (!node.input(0)->only_reader()) {
    return decline(node, "not fused into the layer: its output has other readers");
  }

  layer->epilogue.activation = *activation;
  if (layer->has_residual()) layer->epilogue.residual = Residual::before_activation;
  return replace_node(graph, node, layer->add_to(graph, node));
}

/// layer(x) + y -> layer(x), with y added before the tile is stored.
bool fuse_residual_into_layer(Graph& graph, Node& node) {
  const auto sum = as_binary(&node, BinaryKind::add);
  if (!sum || sum->left->type != sum->right->type) return false;
  for (const auto [output, residual] : {*sum, BinaryMatch{sum->right, sum->left}}) {
    auto layer = Layer::of(output->producer);
    if (!layer || residual->constant) continue;
    if (layer->has_residual() || !output->only_reader()) {
      decline(node, "not fused into the layer: it has a residual, or its output has other readers");
      continue;
    }
    if (producer_as<Dequantize>(layer->inputs[data_input]) && !producer_as<Dequantize>(residual)) {
      decline(node, "not fused into the layer: a residual in floats would keep it off bytes");
      continue;
    }
    layer->epilogue.residual =
        layer->has_activation() ? Residual::after_activation : Residual::before_activation;
    layer->inputs[residual_input] = residual;
    return replace_node(graph, node, layer->add_to(graph, node));
  }
  return false;
}

/// f(view(conv(x)), y) -> view(f(conv(x), inverse view(y))), where f can be an epilogue. Such views
/// stand around convolutions over one axis or three. Behind a transposed one they make a larger
/// picture, and may crop its edges.
bool hoist_epilogue_over_views(Graph& graph, Node& node) {
  const Unary* activation = as_unary(&node);
  const auto sum = as_binary(&node, BinaryKind::add);
  const bool suits = sum ? sum->left->type == sum->right->type && sum->left != sum->right &&
                               !sum->right->constant && !sum->left->constant
                         : activation != nullptr && suits_epilogue(activation->kind);
  if (!suits || node.output()->rank() < 3) return false;
  const bool is_picture = node.output()->rank() == 4;
  if ((is_picture && sum) || node.output()->rank() > 5) return false;
  const auto is_passed = [&](const Node& view) {
    const bool crops =
        is_picture && view.as<SliceView>() && 2 * view.output()->size() > view.input(0)->size();
    return view.as<ReshapeView>() || view.as<TransposeView>() || crops;
  };

  for (std::size_t side = 0; side < node.inputs.size(); ++side) {
    std::vector<const Node*> views;
    const Node* producer = private_producer(node.input(side));
    for (; producer != nullptr && is_passed(*producer);
         producer = private_producer(producer->input(0))) {
      views.push_back(producer);
    }
    const auto* conv = producer != nullptr ? producer->as<Conv>() : nullptr;
    if (views.empty() || conv == nullptr) continue;
    // Channels that stay axis 1 tell these views from those that make tokens of a picture.
    if (!is_picture && node.output()->shape()[1] != producer->output()->shape()[1]) continue;
    if (sum ? conv->epilogue.residual != Residual::none
            : conv->epilogue.activation.kind != UnaryKind::identity)
      continue;

    Builder b(graph, node);
    Values inputs = node.inputs;
    inputs[side] = producer->output();
    for (const Node* view : sum ? views : std::vector<const Node*>()) {
      Value*& other = inputs[1 - side];
      const auto* transpose = view->as<TransposeView>();
      other = transpose != nullptr ? b.transpose(other, transpose->inverse())
                                   : b.reshape(other, view->input(0)->shape());
    }
    Value* y = b.add_node(node.op, inputs).front();
    for (const Node* view : std::views::reverse(views))
      y = add_like(graph, node, *view, view->op, {y});
    return replace_node(graph, node, y);
  }
  return false;
}

/// a(x), b(x) -> slices of one wider layer, which reads x once.
bool merge_sibling_layers(Graph& graph, Node& node) {
  const auto layer = Layer::of(&node);
  if (!layer) return false;
  for (const Node* reader : siblings_of(node)) {
    const auto other = Layer::of(reader);
    if (!other || !reader->output()->is_used() || !are_siblings(*layer, *other)) continue;
    for (const auto& [first, second] : {std::pair{*layer, *other}, std::pair{*other, *layer}}) {
      if (!may_be_adjacent(first.node->output(), second.node->output(), first.channel_axis()))
        continue;
      merge_layers(graph, first, second, graph.is_before(node, *reader) ? node : *reader);
      return true;
    }
  }
  return false;
}

/// a(x) + b(y) -> one deeper layer that reads x and y side by side, as where a bottleneck widens
/// its shortcut. The wide tensor between the two is then never stored.
bool merge_summed_layers(Graph& graph, Node& node) {
  auto layer = Layer::of(&node);
  if (!layer || layer->epilogue.residual != Residual::before_activation) return false;
  const auto other = Layer::of(private_producer(layer->inputs[residual_input]));
  if (!other || other->has_activation() || other->has_residual() ||
      other->inputs[data_input] == layer->inputs[data_input] || !reads_joinable_pixels(*layer) ||
      !reads_joinable_pixels(*other)) {
    return false;
  }
  std::vector<float> bias = layer->bias().to_vector<float>();
  std::ranges::transform(bias, other->bias().to_vector<float>(), bias.begin(), std::plus());
  layer->set_constant(graph, bias_input, Tensor::from({layer->channels()}, bias));
  layer->set_constant(graph, weights_input, joined(layer->weights(), other->weights(), 1));
  layer->inputs[data_input] =
      Builder(graph, node).concat({layer->inputs[data_input], other->inputs[data_input]}, 1);
  layer->inputs[residual_input] = nullptr;
  layer->epilogue.residual = Residual::none;
  return replace_node(graph, node, layer->add_to(graph, node));
}

}  // namespace tercel::fusion
