// Makes a QuantizedConv of each layer that reads dequantised bytes and has 8-bit weights.

#include <algorithm>
#include <cmath>

#include "ops/builder.h"
#include "ops/pointwise.h"
#include "ops/quantized.h"
#include "passes/fusion/integer_filters.h"
#include "passes/fusion/patterns.h"
#include "passes/fusion/rules.h"
#include "passes/rewrite.h"

namespace tercel::fusion {
namespace {

/// Whether `x` is rounded to one grid, or to one for each of its rows.
bool is_on_found_grid(const Value* x) {
  if (producer_as<RoundToGrid>(x) == nullptr) return false;
  const Value& scales = *x->producer->input(1);
  return scales.size() == 1 ||
         (scales.rank() == x->rank() && x->rank() > 1 && scales.shape()[0] == scales.size());
}

/// The bytes behind a RoundToGrid, which all its readers share.
Value* bytes_on_grid(Graph& graph, const Node& rounding) {
  for (const Node* reader : rounding.input(1)->readers) {
    const auto* chain = reader->as<Pointwise>();
    if (chain != nullptr && chain->result == DType::u8 && reader->inputs == rounding.inputs)
      return reader->output();
  }
  Pointwise chain;
  chain.result = DType::u8;
  chain.steps = {{.operand = 1, .binary = BinaryKind::divide},
                 {.unary = {UnaryKind::round}},
                 {.operand = 2, .binary = BinaryKind::add},
                 {.unary = {UnaryKind::clip, 0, 255}}};
  return Builder(graph, rounding).add(chain, rounding.inputs);
}

Tensor wide_weights(const Shape& shape, const IntegerFilters& filters) {
  std::vector<std::int16_t> weights(filters.steps.begin(), filters.steps.end());
  const std::size_t depth = weights.size() / filters.offsets.size();
  for (std::size_t k = 0; k < filters.offsets.size(); ++k) {
    const auto offset = static_cast<int>(filters.offsets[k]);
    for (std::int16_t& weight : std::span(weights).subspan(k * depth, depth))
      weight = static_cast<std::int16_t>(weight + offset);
  }
  return Tensor::from(shape, weights);
}

/// A Conv or a Linear on dequantised bytes. A Linear is taken as a 1x1 Conv over lone pixels.
class ByteLayer {
 public:
  static std::optional<ByteLayer> of(const Node* node, Repertoire kernels) {
    if (node == nullptr || !node->has_fixed_types() || node->output()->size() == 0 ||
        !(node->as<Linear>() || (node->as<Conv>() && node->output()->rank() == 4))) {
      return std::nullopt;
    }
    const Value* weights = node->input(weights_input);
    const Value* bias = node->input(bias_input);
    const Value* residual = node->input(residual_input);
    if (!weights->constant || weights->dtype() != DType::f32 || weights->size() == 0 ||
        (bias != nullptr && !bias->constant)) {
      return std::nullopt;
    }
    const Value* x = node->input(data_input);
    const bool has_bytes = producer_as<Dequantize>(x) != nullptr &&
                           (residual == nullptr || producer_as<Dequantize>(residual) != nullptr);
    const bool finds_bytes = kernels == Repertoire::wide && is_on_found_grid(x);
    return has_bytes || finds_bytes ? std::optional(ByteLayer(*node, kernels)) : std::nullopt;
  }

  /// Adds the layer ahead of `before`, with its output on `output` or else in floats. Null if
  /// integer kernels cannot run it.
  Value* add(Graph& graph, const Node& before, const Grid& output) {
    const Tensor& weights = node_.input(weights_input)->constant;
    Builder b(graph, node_, &before);
    if (finds_grid() && output.has_bytes()) return nullptr;
    const Index groups = op_.conv.groups;
    if (groups > 1 && groups == shape_[0] && shape_[1] == 1) {
      op_.filter_scales.assign(groups, 1);
      return output.has_bytes() ? add_whole(b, weights, output) : nullptr;
    }
    if ((groups > 1 && shape_[1] % 2 != 0) || depth() > QuantizedConv::max_depth) return nullptr;
    std::optional<IntegerFilters> filters = find_integer_filters(weights);
    if (!filters) return nullptr;
    op_.filter_scales = filters->scales;
    const bool has_offsets = std::ranges::count(filters->offsets, 0.0F) != shape_[0];
    if (!has_offsets || (kernels_ == Repertoire::wide && depth() <= QuantizedConv::max_depth / 2)) {
      const Tensor steps =
          has_offsets ? wide_weights(shape_, *filters) : Tensor::from(shape_, filters->steps);
      return finds_grid() ? add_on_found_grid(graph, b, steps) : add_whole(b, steps, output);
    }
    if (groups > 1 || finds_grid()) return nullptr;
    Value* floats = add_epilogue(b, add_with_offsets(b, std::move(*filters)));
    return output.has_bytes() ? b.add(Quantize(output), {floats}) : floats;
  }

 private:
  ByteLayer(const Node& node, Repertoire kernels)
      : node_(node), kernels_(kernels), shape_(node.input(weights_input)->shape()) {
    if (const auto* conv = node.as<Conv>()) {
      op_.conv = *conv;
    } else {
      op_.conv.epilogue = node.as<Linear>()->epilogue;
      shape_.resize(4, 1);
    }
    op_.grids.input =
        finds_grid() ? Grid{1, 0} : producer_as<Dequantize>(node.input(data_input))->grid;
  }

  bool finds_grid() const { return producer_as<RoundToGrid>(node_.input(data_input)) != nullptr; }

  Index depth() const { return element_count(shape_) / shape_[0]; }

  Value* as_images(Builder& b, Value* x) const {
    if (node_.as<Conv>()) return x;
    return b.reshape(x, {x->size() / x->shape().back(), x->shape().back(), 1, 1});
  }

  /// The bytes behind a dequantised input.
  Value* bytes(Builder& b, LayerInput input) const {
    return as_images(b, node_.input(input)->producer->input(0));
  }

  /// A residual is in floats here, and is added behind the layer.
  Value* add_on_found_grid(Graph& graph, Builder& b, const Tensor& weights) const {
    const Node& rounding = *node_.input(data_input)->producer;
    const auto list = [&](Value* x) { return b.reshape(x, {x->size()}); };
    const Residual residual = op_.conv.epilogue.residual;
    QuantizedConv op = op_;
    op.conv.epilogue.residual = Residual::none;
    if (residual == Residual::before_activation) op.conv.epilogue = {};
    Value* y = b.add(
        op, {as_images(b, bytes_on_grid(graph, rounding)), b.constant(weights),
             node_.input(bias_input), nullptr, list(rounding.input(1)), list(rounding.input(2))});
    y = b.reshape(y, node_.output()->shape());
    if (residual == Residual::after_activation) return b.plus(y, node_.input(residual_input));
    return residual == Residual::none ? y : add_epilogue(b, y);
  }

  Value* add_whole(Builder& b, const Tensor& weights, const Grid& output) {
    Values inputs{bytes(b, data_input), b.constant(weights), node_.input(bias_input)};
    if (const auto* residual = producer_as<Dequantize>(node_.input(residual_input))) {
      op_.grids.residual = residual->grid;
      inputs.push_back(bytes(b, residual_input));
    }
    op_.grids.output = output;
    if (!output.has_bytes() && suits_half()) op_.stored_as = Floats::native;
    drop_idle_clip();
    return b.reshape(b.add(op_, inputs), node_.output()->shape());
  }

  /// Whether the results are sure to lie well within a half's range. Sums of unscaled bytes, as
  /// from ConvInteger, must stay exact.
  bool suits_half() const {
    if (op_.grids.input.scale == 1) return false;
    constexpr float limit = 1 << 14;
    const float largest_product =
        255 * op_.grids.input.scale * 128 * std::ranges::max(op_.filter_scales);
    const float largest =
        largest_product * static_cast<float>(depth()) + 255 * op_.grids.residual.scale;
    const auto leaves_room = [&](float bias) { return largest + std::abs(bias) <= limit; };
    const Value* bias = node_.input(bias_input);
    return largest >= 1 && largest <= limit &&
           (bias == nullptr || std::ranges::all_of(bias->constant.to_vector<float>(), leaves_room));
  }

  /// Bytes saturate, which is all that a ReLU does if their zero is their least.
  void drop_idle_clip() {
    Epilogue& epilogue = op_.conv.epilogue;
    const Grid& grid = op_.grids.output;
    if (epilogue.activation.kind == UnaryKind::clip && grid.has_bytes() &&
        epilogue.residual != Residual::after_activation &&
        nearest_byte(grid, epilogue.activation.alpha) == 0 &&
        nearest_byte(grid, epilogue.activation.beta) == 255) {
      epilogue.activation = {};
    }
  }

  /// An offset adds a multiple of the window's sum, which one more filter, of ones, supplies.
  Value* add_with_offsets(Builder& b, IntegerFilters filters) const {
    const Index count = shape_[0];
    QuantizedConv wider = op_;
    wider.conv.epilogue = {};
    wider.filter_scales.push_back(1);
    filters.steps.insert(filters.steps.end(), depth(), 1);
    const Tensor weights =
        Tensor::from({count + 1, shape_[1], shape_[2], shape_[3]}, filters.steps);
    Value* sums = b.add(wider, {bytes(b, data_input), b.constant(weights)});

    for (Index k = 0; k < count; ++k) filters.offsets[k] *= filters.scales[k];
    Value* factors = b.constant(Tensor::from({count, 1, 1}, filters.offsets));
    Value* y = b.plus(b.times(b.slice(sums, 1, count, 1), factors), b.slice(sums, 1, 0, count));
    if (Value* bias = node_.input(bias_input)) y = b.plus(y, b.spread(bias, 1, 4));
    return b.reshape(y, node_.output()->shape());
  }

  Value* add_epilogue(Builder& b, Value* y) const {
    const auto& [residual, activation] = op_.conv.epilogue;
    if (residual == Residual::before_activation) y = b.plus(y, node_.input(residual_input));
    if (activation.kind != UnaryKind::identity) y = b.unary(y, activation);
    return residual == Residual::after_activation ? b.plus(y, node_.input(residual_input)) : y;
  }

  const Node& node_;
  Repertoire kernels_;
  Shape shape_;  ///< Of the weights.
  QuantizedConv op_;
};

}  // namespace

/// quantize(layer(dequantize(x))) -> a layer from bytes to bytes.
template <Repertoire Kernels>
bool fuse_layer_between_bytes(Graph& graph, Node& node) {
  const auto* quantize = node.as<Quantize>();
  auto layer =
      ByteLayer::of(quantize != nullptr ? private_producer(node.input(0)) : nullptr, Kernels);
  Value* bytes = layer ? layer->add(graph, node, quantize->grid) : nullptr;
  return bytes != nullptr && replace_node(graph, node, bytes);
}

/// layer(dequantize(x)) -> a layer from bytes to floats.
template <Repertoire Kernels>
bool fuse_layer_after_bytes(Graph& graph, Node& node) {
  auto layer = ByteLayer::of(&node, Kernels);
  Value* floats = layer ? layer->add(graph, node, {}) : nullptr;
  return floats != nullptr && replace_node(graph, node, floats);
}

template bool fuse_layer_between_bytes<Repertoire::narrow>(Graph&, Node&);
template bool fuse_layer_between_bytes<Repertoire::wide>(Graph&, Node&);
template bool fuse_layer_after_bytes<Repertoire::narrow>(Graph&, Node&);
template bool fuse_layer_after_bytes<Repertoire::wide>(Graph&, Node&);

}  // namespace tercel::fusion
