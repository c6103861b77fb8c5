#include "passes/dynamic_layers.h"

#include <optional>

#include "ops/builder.h"
#include "ops/onnx/table.h"
#include "ops/quantized.h"
#include "passes/rewrite.h"

namespace tercel {
namespace {

struct DynamicLayer {
  const Node* quantizer;
  Value* weight_scale;
  Node* rescaling;  ///< The Mul that gives y.
};

Node* only_reader_if(const Value* value, std::string_view op_type) {
  Node* reader = value != nullptr ? value->only_reader() : nullptr;
  return reader != nullptr && reader->is_one_of(op_type) ? reader : nullptr;
}

/// What `product` multiplies `factor` by, or null.
Value* other_factor(const Node* product, const Value* factor) {
  if (product == nullptr || !product->is_one_of("Mul")) return nullptr;
  if (product->input(0) == factor) return product->input(1);
  return product->input(1) == factor ? product->input(0) : nullptr;
}

std::optional<DynamicLayer> match_dynamic_layer(const Node& product) {
  if (!product.is_one_of("ConvInteger MatMulInteger")) return std::nullopt;
  const auto is_constant = [](const Value* value) { return value != nullptr && value->constant; };
  const Node* quantizer = product.input(0) != nullptr ? product.input(0)->producer : nullptr;
  if (quantizer == nullptr || !quantizer->is_one_of("DynamicQuantizeLinear") ||
      quantizer->outputs.size() != 3 || quantizer->outputs[0] != product.input(0) ||
      product.input(2) == nullptr || quantizer->outputs[2] != product.input(2) ||
      !is_constant(product.input(1)) ||
      (product.input(3) != nullptr && !is_constant(product.input(3)))) {
    return std::nullopt;
  }
  const Node* cast = only_reader_if(product.output(), "Cast");
  Node* rescaling = cast != nullptr ? only_reader_if(cast->output(), "Mul") : nullptr;
  const Value* scales = rescaling != nullptr ? other_factor(rescaling, cast->output()) : nullptr;
  Value* weight_scale =
      scales != nullptr ? other_factor(scales->producer, quantizer->outputs[1]) : nullptr;
  if (!is_constant(weight_scale) || weight_scale->dtype() != DType::f32) return std::nullopt;
  return DynamicLayer{quantizer, weight_scale, rescaling};
}

/// Layers that read one tensor share this.
Value* round_to_own_grid(Builder& b, Value* x) {
  for (const Node* reader : x->readers) {
    if (reader->as<RoundToGrid>() && reader->input(0) == x) return reader->output();
  }
  Shape one_row = x->shape();
  one_row.insert(one_row.begin(), 1);
  Value* grid = b.add(FitGrid(), {b.reshape(x, one_row)});
  const auto part = [&](Index which) {
    return b.reshape(b.slice(grid, 1, which, 1), Shape(x->rank(), 1));
  };
  return b.add(RoundToGrid(), {x, part(0), part(1)});
}

}  // namespace

bool is_in_dynamic_layer(const Node& product) { return match_dynamic_layer(product).has_value(); }

bool expand_dynamic_layer(Graph& graph, Node& node) {
  const std::optional<DynamicLayer> layer = match_dynamic_layer(node);
  if (!layer || !node.has_fixed_types() || !layer->rescaling->has_fixed_types()) return false;
  const bool is_conv = node.is_one_of("ConvInteger");

  Builder ahead(graph, *layer->quantizer);
  Value* x = round_to_own_grid(ahead, ahead.cast(layer->quantizer->input(0), DType::f32));
  Builder b(graph, node);
  Value* weights = b.cast(node.input(1), DType::f32);
  if (Value* zero = node.input(3)) {
    if (zero->rank() <= 1) zero = b.spread(zero, is_conv ? 0 : -1, weights->rank());
    weights = b.minus(weights, b.cast(zero, DType::f32));
  }
  Value* sums = is_conv ? onnx::call_with(b, "Conv", {x, weights}, node.source.attributes)
                        : b.matmul(x, weights);
  return replace_node(graph, *layer->rescaling, b.times(sums, layer->weight_scale));
}

}  // namespace tercel
