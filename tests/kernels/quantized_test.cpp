// Layers on bytes against the reference, on seeded odd shapes.

#include <cmath>

#include "ops/along_axis.h"
#include "ops/quantized.h"
#include "ops/resample.h"
#include "support/reference_check.h"

namespace tercel::test {
namespace {

class QuantizedKernels : public BackendTest {};
TERCEL_ON_EVERY_BACKEND(QuantizedKernels);

Grid any_grid(SeededGraph& b) { return {b.pick({0.013F, 0.021F}), b.pick({0, 0, 128, 37, 255})}; }

Value* bytes(SeededGraph& b, const Shape& shape) { return b.input(shape, 1, DType::u8); }

Value* byte_image(SeededGraph& b, Index channels, Index least_side, Index most_side) {
  return bytes(
      b, {b.pick(1, 2), channels, b.pick(least_side, most_side), b.pick(least_side, most_side)});
}

Window square_window(Index kernel, Index stride) {
  return {{kernel, kernel}, {stride, stride}, {}, Shape(4, kernel / 2)};
}

Window odd_window(SeededGraph& b) {
  return {{b.pick(1, 4), b.pick(1, 4)},
          {b.pick(1, 3), b.pick(1, 3)},
          {b.pick(1, 2), b.pick(1, 2)},
          {b.pick(0, 3), b.pick(0, 3), b.pick(0, 3), b.pick(0, 3)}};
}

Value* quantized_conv(SeededGraph& b, Value* x, Index channels, const Window& window,
                      Index groups = 1) {
  using enum UnaryKind;
  QuantizedConv op;
  op.conv.window = window;
  op.conv.groups = groups;
  const bool is_depthwise = groups > 1 && groups == channels && groups == x->shape()[1];
  op.grids = {any_grid(b), any_grid(b), is_depthwise || b.pick(0, 3) > 0 ? any_grid(b) : Grid()};

  const Shape shape{channels, x->shape()[1] / groups, window.kernel[0], window.kernel[1]};
  const Index depth = element_count(shape) / channels;
  const Tensor weights = b.random_tensor(shape, 127).cast(DType::i8);
  for (Index k = 0; k < channels; ++k) {
    op.filter_scales.push_back(b.pick({0.004F, 0.009F}) / std::sqrt(static_cast<float>(depth)));
  }
  std::vector<Value*> inputs{
      x, b.graph.add_constant("weights", is_depthwise ? weights.cast(DType::f32) : weights),
      b.constant({channels})};
  const Shape output = op.infer(Node{.inputs = inputs}.operands())->front().shape;
  op.conv.epilogue = {b.pick({Residual::none, Residual::none, Residual::before_activation,
                              Residual::after_activation}),
                      b.pick<Unary>({{},
                                     {},
                                     relu,
                                     {clip, -0.5F, 1},
                                     {leaky_relu, 0.1F},
                                     {silu},
                                     {hard_swish, 1 / 6.0F, 0.5F}})};
  if (op.conv.epilogue.residual != Residual::none) inputs.push_back(bytes(b, output));
  return b.add(op, inputs);
}

/// Ends the graph with `y`: at times directly, at times through a pool that changes nothing but
/// makes it be stored as it is inside a network.
void end_with(SeededGraph& b, Value* y) {
  b.output(b.pick(0, 3) == 0 ? y : b.pool(y, PoolKind::max, {.kernel = {1, 1}}));
}

TEST_P(QuantizedKernels, AnyGeometry) {
  for (unsigned seed = 0; seed < seeds(60); ++seed) {
    SeededGraph b(seed);
    end_with(b,
             quantized_conv(b, byte_image(b, b.pick(1, 40), 7, 13), b.pick(1, 80), odd_window(b)));
    check(b);
  }
}

TEST_P(QuantizedKernels, CommonGeometries) {
  for (unsigned seed = 0; seed < seeds(60); ++seed) {
    SeededGraph b(seed);
    const Index kernel = 1 + seed % 2 * 2;
    const auto depth = b.pick<Index>({16, 32, 64, 128, 139, 256 + 768 / kernel / kernel / kernel});
    Value* x = byte_image(b, depth, 1, depth > 64 ? 7 : 17);
    end_with(b, quantized_conv(b, x, b.pick<Index>({16, 27, 64, 80, 144}),
                               square_window(kernel, b.pick(1, 2))));
    check(b);
  }
}

TEST_P(QuantizedKernels, MoreTilesThanTheHardwareRunsAtOnce) {
  for (unsigned seed = 0; seed < seeds(4); ++seed) {
    SeededGraph b(seed);
    const Index kernel = 1 + 2 * (seed % 2);
    Value* x = bytes(b, {2, kernel == 1 ? 40 : 6, 131, 117});
    end_with(b, quantized_conv(b, x, kernel == 1 ? 144 : 24, square_window(kernel, 1)));
    check(b);
  }
}

TEST_P(QuantizedKernels, GroupedAndDepthwise) {
  for (unsigned seed = 0; seed < seeds(50); ++seed) {
    SeededGraph b(seed);
    const bool is_depthwise = seed % 2 == 0;
    const Index groups = b.pick(2, is_depthwise ? 70 : 20);
    const Index depth = is_depthwise ? 1 : b.pick<Index>({2, 4, 6, 8, 16});
    const Index filters = is_depthwise ? 1 : b.pick<Index>({depth, depth, 1, 5});
    const Window window =
        seed % 3 == 0 ? odd_window(b) : square_window(b.pick<Index>({3, 3, 5}), b.pick(1, 2));
    end_with(b, quantized_conv(b, byte_image(b, groups * depth, 7, 11), groups * filters, window,
                               groups));
    check(b);
  }
}

TEST_P(QuantizedKernels, FirstLayersAndPools) {
  for (unsigned seed = 0; seed < seeds(50); ++seed) {
    SeededGraph b(seed);
    const Shape size{b.pick(1, 2), b.pick(8, 25), b.pick<Index>({13, 24}),
                     b.pick<Index>({1, 3, 3, 4, 32})};
    Value* x = seed % 4 == 0 ? b.transpose(bytes(b, size), {0, 3, 1, 2})
                             : bytes(b, {size[0], size[3], size[1], size[2]});
    const Index kernel = size[3] > 4 ? 3 : b.pick<Index>({3, 7});
    Value* y = quantized_conv(b, x, b.pick<Index>({7, 16, 64}), square_window(kernel, kernel / 3));
    const Window halves{.kernel = {2, 2}, .strides = {2, 2}};
    b.output(b.pool(y, PoolKind::max,
                    b.pick({halves, halves, square_window(3, 2), square_window(5, 1)})));
    check(b);
  }
}

TEST_P(QuantizedKernels, APictureIsQuantisedForItsFirstLayer) {
  for (unsigned seed = 0; seed < seeds(32); ++seed) {
    SeededGraph b(seed);
    Value* picture = b.input({b.pick(1, 2), 3, b.pick(9, 40), 2 * b.pick(5, 40)});
    const bool is_stem = seed % 2 == 0;
    Value* y = quantized_conv(b, bytes(b, picture->shape()), 2 * b.pick(4, 32),
                              square_window(is_stem ? 7 : 3, 2));
    Node& layer = *y->producer;
    auto op = std::make_shared<QuantizedConv>(*layer.as<QuantizedConv>());
    op->grids.input.scale = seed % 4 < 2 ? 1 / 64.0F : 0.013F;
    const Grid grid = op->grids.input;
    layer.op = std::move(op);
    // Many values lie beyond the grid. With the first scale, all lie exactly between two steps.
    for (float& value : b.inputs[0].mutable_values<float>())
      value = (std::round(value * 200) + (seed % 4 < 2 ? 0.5F : 0.49F)) * grid.scale;
    Value* scale = b.graph.add_constant("scale", Tensor::from<float>({}, {grid.scale}));
    const auto steps = std::make_shared<Pointwise>(Quantize(grid).spelled_out());
    b.graph.set_input(layer, data_input,
                      b.graph.add("bytes", "Quantize", steps, {picture, scale}, &layer));
    end_with(b, is_stem ? b.pool(y, PoolKind::max, square_window(3, 2)) : y);
    check(b);
  }
}

TEST_P(QuantizedKernels, MeanOfDequantisedBytes) {
  for (unsigned seed = 0; seed < seeds(12); ++seed) {
    SeededGraph b(seed);
    Pointwise dequantize;
    dequantize.steps = {{.unary = {UnaryKind::affine, 1, -37}},
                        {.unary = {UnaryKind::affine, 0.02F, 0}}};
    Value* x = bytes(b, {b.pick(1, 3), b.pick<Index>({7, 49, 64}), b.pick<Index>({5, 48, 200})});
    AlongAxis mean;
    mean.function = AxisFunction::mean;
    mean.axis = b.pick(1, 2);
    b.output(b.add(mean, {b.add(dequantize, {x})}));
    check(b);
  }
}

TEST_P(QuantizedKernels, SelectingBytes) {
  for (unsigned seed = 0; seed < seeds(20); ++seed) {
    SeededGraph b(seed);
    Value* x = byte_image(b, b.pick(1, 50), 5, 12);
    Resample nearest;
    for (const Index axis : {2, 3}) {
      for (Index i = 0; i < 15; ++i) {
        const auto from = static_cast<int>(b.pick(0, x->shape()[axis] - 1));
        (axis == 2 ? nearest.rows : nearest.columns).push_back({from, from, 0});
      }
    }
    Value* larger = b.add(nearest, {x});
    b.output(b.concat(
        {larger, b.pool(larger, PoolKind::max, square_window(b.pick<Index>({3, 5, 9}), 1))}, 1));
    check(b);
  }
}

/// The sum of two such products does not fit the 16 bits that one x86 instruction gives it.
TEST_P(QuantizedKernels, ExtremeProductsAreExact) {
  SeededGraph b;
  constexpr Index depth = 256;
  Value* x = bytes(b, {1, depth, 3, 3});
  std::ranges::fill(b.inputs[0].mutable_values<std::uint8_t>(), 255);
  std::vector<std::int8_t> weights(depth, 127);
  weights.resize(2 * depth, -128);
  QuantizedConv op;
  op.grids.input = {1, 0};
  op.filter_scales = {1, 1};
  b.output(
      b.add(op, {x, b.graph.add_constant("weights", Tensor::from({2, depth, 1, 1}, weights))}));
  check(b);
}

}  // namespace
}  // namespace tercel::test
