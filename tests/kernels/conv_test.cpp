// Convolutions and linear layers against the reference, on seeded odd shapes.

#include "support/reference_check.h"

namespace tercel::test {
namespace {

class ConvKernels : public BackendTest {};
TERCEL_ON_EVERY_BACKEND(ConvKernels);

Epilogue any_epilogue(SeededGraph& b) {
  using enum UnaryKind;
  return {b.pick({Residual::none, Residual::none, Residual::before_activation,
                  Residual::after_activation}),
          b.pick<Unary>({{},
                         relu,
                         relu,
                         {clip, -0.5F, 1},
                         {leaky_relu, 0.1F},
                         {leaky_relu, -2},
                         {silu},
                         {sigmoid},
                         {hard_swish, 1 / 6.0F, 0.5F},
                         {hard_sigmoid, 0.2F, 0.5F},
                         {gelu},
                         {gelu_tanh},
                         {mish},
                         {tanh}})};
}

ConvOptions any_window(SeededGraph& b) {
  ConvOptions options{.kernel = {b.pick(1, 5), b.pick(1, 5)},
                      .strides = {b.pick(1, 3), b.pick(1, 3)},
                      .pads = {b.pick(0, 3), b.pick(0, 3), b.pick(0, 3), b.pick(0, 3)},
                      .dilations = {b.pick(1, 2), b.pick(1, 2)},
                      .epilogue = any_epilogue(b)};
  return options;
}

ConvOptions square_layer(SeededGraph& b, Index channels, Index kernel, Index stride,
                         Index groups = 1) {
  return {.channels = channels,
          .kernel = {kernel, kernel},
          .strides = {stride, stride},
          .groups = groups,
          .epilogue = any_epilogue(b)};
}

Value* image(SeededGraph& b, Index channels, Index least_side, Index most_side) {
  return b.input(
      {b.pick(1, 3), channels, b.pick(least_side, most_side), b.pick(least_side, most_side)});
}

/// Ends the graph with `y`: at times directly, at times through a reader that makes it be stored as
/// a layer's output is inside a network.
void finish(SeededGraph& b, Value* y) {
  b.output(b.pick(0, 2) == 0 ? y : b.unary(y, {UnaryKind::affine, 2, 0}));
}

TEST_P(ConvKernels, AnyGeometry) {
  for (unsigned seed = 0; seed < seeds(80); ++seed) {
    SeededGraph b(seed);
    ConvOptions options = any_window(b);
    options.channels = b.pick(1, 70);
    finish(b, b.conv(image(b, b.pick(1, 40), 9, 19), options));
    check(b);
  }
}

TEST_P(ConvKernels, OneByOne) {
  for (unsigned seed = 0; seed < seeds(60); ++seed) {
    SeededGraph b(seed);
    finish(b, b.conv(image(b, b.pick(5, 400), 1, 15),
                     square_layer(b, b.pick(1, 300), 1, b.pick(1, 2))));
    check(b);
  }
}

TEST_P(ConvKernels, ThreeByThree) {
  for (unsigned seed = 0; seed < seeds(60); ++seed) {
    SeededGraph b(seed);
    const Index depth = b.pick<Index>({8, 16, 24, 32, 48, 64, 80, 131});
    const Index channels = b.pick<Index>({16, 27, 32, 64, 80, 144});
    const Index stride = b.pick<Index>({1, 1, 2});
    finish(b,
           b.conv(image(b, depth, 1, depth > 40 ? 16 : 37), square_layer(b, channels, 3, stride)));
    check(b);
  }
}

TEST_P(ConvKernels, MoreTilesThanTheHardwareRunsAtOnce) {
  for (unsigned seed = 0; seed < seeds(8); ++seed) {
    SeededGraph b(seed);
    const Index kernel = 1 + 2 * (seed % 2);
    finish(b,
           b.conv(b.input({3, kernel == 1 ? 72 : 16, 131, 157}), square_layer(b, 24, kernel, 1)));
    check(b);
  }
}

TEST_P(ConvKernels, WideTilesInSeveralTurns) {
  if (!GetParam().starts_with("cuda"))
    GTEST_SKIP() << "only CUDA's blocks work through several tiles";
  for (unsigned seed = 0; seed < seeds(8); ++seed) {
    SeededGraph b(seed);
    const Index kernel = 1 + 2 * (seed % 2);
    finish(b,
           b.conv(b.input({2, kernel == 1 ? 200 : 16, 67, 71}), square_layer(b, 520, kernel, 1)));
    check(b);
  }
}

TEST_P(ConvKernels, Grouped) {
  for (unsigned seed = 0; seed < seeds(40); ++seed) {
    SeededGraph b(seed);
    ConvOptions options = seed % 2 == 0 ? any_window(b) : square_layer(b, 0, 3, b.pick(1, 2));
    options.groups = b.pick(2, 9);
    const Index depth = b.pick<Index>({1, 3, 4, 8, 16, 24});
    options.channels = options.groups * b.pick<Index>({depth, depth, 2, 5});
    finish(b, b.conv(image(b, options.groups * depth, 9, 14), options));
    check(b);
  }
}

TEST_P(ConvKernels, FewFiltersForEachChannel) {
  for (unsigned seed = 0; seed < seeds(12); ++seed) {
    SeededGraph b(seed);
    ConvOptions options = seed % 2 == 0 ? any_window(b) : square_layer(b, 0, 7, 2);
    options.groups = b.pick(5, 40);
    options.channels = options.groups * b.pick(2, 5);
    finish(b, b.conv(image(b, options.groups, 9, 14), options));
    check(b);
  }
}

TEST_P(ConvKernels, DepthwiseStripes) {
  for (unsigned seed = 0; seed < seeds(16); ++seed) {
    SeededGraph b(seed);
    const Index channels = b.pick(2, 40);
    Shape kernel{b.pick(1, 2), b.pick(6, 31)};
    if (seed % 4 == 0) std::swap(kernel[0], kernel[1]);
    finish(b, b.conv(image(b, channels, 3, 40),
                     {.channels = channels, .kernel = kernel, .groups = channels}));
    check(b);
  }
}

TEST_P(ConvKernels, Depthwise) {
  for (unsigned seed = 0; seed < seeds(60); ++seed) {
    SeededGraph b(seed);
    ConvOptions options = seed % 3 == 0
                              ? any_window(b)
                              : square_layer(b, 0, b.pick<Index>({3, 3, 5, 7}), b.pick(1, 2));
    options.channels = options.groups = b.pick(2, 100);
    finish(b, b.conv(image(b, options.groups, 9, 30), options));
    check(b);
  }
}

TEST_P(ConvKernels, FirstLayers) {
  for (unsigned seed = 0; seed < seeds(50); ++seed) {
    SeededGraph b(seed);
    const Shape size = {b.pick(1, 2), b.pick(16, 70), b.pick(16, 70),
                        b.pick<Index>({1, 3, 3, 3, 4})};
    Value* x = seed % 4 == 0 ? b.transpose(b.input(size), {0, 3, 1, 2})
                             : b.input({size[0], size[3], size[1], size[2]});
    const Index kernel = b.pick<Index>({3, 3, 4, 6, 7, 16});
    const Index stride = kernel % 4 == 0 ? kernel : b.pick(1, 2);
    finish(b, b.conv(x, square_layer(b, b.pick<Index>({7, 16, 24, 32, 64, 96}), kernel, stride)));
    check(b);
  }
}

TEST_P(ConvKernels, FollowedByMaxPool) {
  for (unsigned seed = 0; seed < seeds(60); ++seed) {
    SeededGraph b(seed);
    const Index depth = b.pick<Index>({3, 3, 16, 32, 64, 72});
    const Index kernel = depth == 3 ? b.pick<Index>({3, 7}) : 3;
    ConvOptions options =
        square_layer(b, b.pick<Index>({16, 30, 64, 128}), kernel, kernel == 7 ? 2 : 1);
    if (seed % 4 != 0) options.epilogue.residual = Residual::none;
    Value* y = b.conv(image(b, depth, 8, depth == 3 ? 70 : 22), options);
    Window window{.kernel = {2, 2}, .strides = {2, 2}, .ceil_mode = seed % 5 == 0};
    if (b.pick(0, 2) == 0) window = {.kernel = {3, 3}, .strides = {2, 2}, .pads = {1, 1, 1, 1}};
    finish(b, b.pool(y, PoolKind::max, window));
    check(b);
  }
}

TEST_P(ConvKernels, StemsOfLargeWindows) {
  for (unsigned seed = 0; seed < seeds(24); ++seed) {
    SeededGraph b(seed);
    const ConvOptions options{.channels = 2 * b.pick(4, 40),
                              .kernel = {b.pick(4, 7), b.pick(4, 7)},
                              .strides = {b.pick(1, 2), 2},
                              .pads = {b.pick(0, 3), b.pick(0, 3), b.pick(0, 3), b.pick(0, 3)},
                              .epilogue = {.activation = b.pick<Unary>({{}, relu})}};
    Value* x = b.input({b.pick(1, 2), b.pick(1, 4), b.pick(12, 50), 2 * b.pick(6, 140)});
    const Index side = b.pick(2, 3);
    const Index pad = b.pick(0, 1);
    const Window window{.kernel = {side, side},
                        .strides = {2, 2},
                        .pads = {pad, pad, pad, pad},
                        .ceil_mode = seed % 3 == 0};
    finish(b, b.pool(b.conv(x, options), PoolKind::max, window));
    check(b);
  }
}

TEST_P(ConvKernels, DepthwiseOfLargeWindows) {
  for (unsigned seed = 0; seed < seeds(16); ++seed) {
    SeededGraph b(seed);
    ConvOptions options = any_window(b);
    options.kernel = {b.pick(7, 17), b.pick(9, 17)};
    options.channels = options.groups = seed % 4 == 0 ? 1 : b.pick(2, 20);
    if (seed % 3 != 2) options.strides[1] = options.dilations[1] = 1;
    if (seed % 3 == 0) options.strides[0] = options.dilations[0] = 1;
    finish(b, b.conv(image(b, options.groups, 34, 40), options));
    check(b);
  }
}

TEST_P(ConvKernels, InvertedResidualBlocks) {
  for (unsigned seed = 0; seed < seeds(40); ++seed) {
    SeededGraph b(seed);
    const Index narrow = b.pick<Index>({8, 16, 24, 30, 64});
    const Index wide = narrow * b.pick(1, 6);
    const Epilogue clipped{.activation =
                               b.pick<Unary>({{UnaryKind::clip, 0, 6}, {UnaryKind::silu}})};
    Value* x = image(b, narrow, 5, 30);
    if (seed % 4 != 0) x = b.conv(x, {.channels = wide, .epilogue = clipped});
    ConvOptions depthwise =
        square_layer(b, x->shape()[1], b.pick<Index>({3, 3, 5}), b.pick(1, 2), x->shape()[1]);
    depthwise.epilogue = clipped;
    finish(b, b.conv(b.conv(x, depthwise), square_layer(b, b.pick(8, 100), 1, 1)));
    check(b);
  }
}

TEST_P(ConvKernels, InvertedResidualBlocksOfAnyWindow) {
  for (unsigned seed = 0; seed < seeds(40); ++seed) {
    SeededGraph b(seed);
    const Index wide = b.pick(5, 300);
    Value* x = image(b, seed % 3 == 0 ? wide : b.pick(2, 160), 9, 19);
    if (seed % 3 != 0)
      x = b.conv(x, {.channels = wide, .epilogue = {.activation = any_epilogue(b).activation}});
    ConvOptions depthwise = any_window(b);
    depthwise.channels = depthwise.groups = wide;
    depthwise.strides = {b.pick(1, 2), b.pick(1, 2)};
    depthwise.epilogue.residual = Residual::none;
    finish(b, b.conv(b.conv(x, depthwise), square_layer(b, b.pick(1, 160), 1, 1)));
    check(b);
  }
}

TEST_P(ConvKernels, ReadAndWriteSlicesOfWiderTensors) {
  for (unsigned seed = 0; seed < seeds(30); ++seed) {
    SeededGraph b(seed);
    const Index part = b.pick<Index>({5, 8, 16, 20, 32});
    Value* wide = b.conv(image(b, 12, 4, 20), {.channels = 2 * part});
    Value* half = b.slice(wide, 1, part, part);
    Value* dense = b.conv(half, square_layer(b, part, 3, 1));
    Value* depthwise = b.conv(half, square_layer(b, part, 3, 1, part));
    finish(b, b.conv(b.concat({dense, wide, depthwise}, 1), {.channels = 9}));
    check(b);
  }
}

TEST_P(ConvKernels, WindowsOfAFewOutputPixels) {
  for (unsigned seed = 0; seed < seeds(16); ++seed) {
    SeededGraph b(seed);
    const Index side = b.pick(1, 3);
    const Index stride = b.pick(1, 2);
    const Index batch = b.pick(1, 2);
    Value* x = b.input({batch, b.pick(32, 70), b.pick(1, 2) * stride, stride * (3 - batch)});
    finish(b, b.conv(x, square_layer(b, b.pick(1, 40), 2 * side - 1, stride)));
    check(b);
  }
}

TEST_P(ConvKernels, Linear) {
  for (unsigned seed = 0; seed < seeds(50); ++seed) {
    SeededGraph b(seed);
    Shape shape = b.pick<Shape>({{}, {1}, {2}, {7}, {33}, {2, 75}});
    shape.push_back(b.pick(1, shape.size() < 2 ? 2100 : 200));
    finish(b, b.linear(b.input(shape), b.pick(1, 200), any_epilogue(b)));
    check(b);
  }
}

}  // namespace
}  // namespace tercel::test
