// Pointwise chains, pools, resampling and functions along an axis, against the reference.

#include "ops/pointwise.h"
#include "ops/resample.h"
#include "support/reference_check.h"

namespace tercel::test {
namespace {

class MemoryBoundKernels : public BackendTest {};
TERCEL_ON_EVERY_BACKEND(MemoryBoundKernels);

/// A graph input of `shape`, stored in a seeded order of axes.
Value* shuffled_input(SeededGraph& b, const Shape& shape, float scale = 1) {
  std::vector<Index> order;
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    order.insert(order.begin() + b.pick(0, axis), axis);
  }
  Shape stored(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) stored[order[axis]] = shape[axis];
  return b.transpose(b.input(stored, scale), order);
}

Shape any_shape(SeededGraph& b) {
  Shape shape(b.pick(1, 6));
  for (Index& size : shape) size = b.pick(1, 4);
  for (int i = 0; i < 2; ++i)
    shape[b.pick(0, std::ssize(shape) - 1)] = b.pick<Index>({8, 19, 32, 70});
  return shape;
}

TEST_P(MemoryBoundKernels, EveryUnaryFunction) {
  for (int kind = 0; kind < unary_kinds; ++kind) {
    for (const float scale : {1.0F, 12.0F, 200.0F}) {
      using enum UnaryKind;
      const auto overflowing = {exp, expm1, sinh, cosh};
      if (scale > 80 && std::ranges::count(overflowing, static_cast<UnaryKind>(kind)) > 0) continue;
      SeededGraph b(kind);
      b.output(b.unary(b.input({3, 211}, scale), {static_cast<UnaryKind>(kind), 0.25F, 0.5F}));
      SCOPED_TRACE(kind);
      check(b);
    }
  }
}

TEST_P(MemoryBoundKernels, EveryBinaryFunctionBroadcastsWithAnyStrides) {
  for (unsigned seed = 0; seed < seeds(96); ++seed) {
    SeededGraph b(seed);
    const Shape shape = any_shape(b);
    Shape smaller(shape.begin() + b.pick(0, std::ssize(shape) - 1), shape.end());
    for (Index& size : smaller) size = b.pick({size, size, Index{1}});
    Pointwise op;
    op.steps = {{.operand = 1,
                 .binary = static_cast<BinaryKind>(seed % binary_kinds),
                 .swapped = seed % 3 == 0},
                {.unary = {UnaryKind::affine, 2, 1}},
                {.operand = 0, .binary = BinaryKind::add}};
    b.output(b.add(op, {shuffled_input(b, shape), shuffled_input(b, smaller)}));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, ShortAxesInAnyOrder) {
  for (unsigned seed = 0; seed < seeds(40); ++seed) {
    SeededGraph b(seed);
    Shape shape{b.pick(1, 9), b.pick(2, 3), b.pick(1, 5), b.pick(2, 7)};
    shape[b.pick(0, 2)] = b.pick<Index>({40, 333});
    Shape other = shape;
    other[b.pick(0, 3)] = 1;
    Value* x = shuffled_input(b, shape);
    b.output(seed % 2 == 0 ? b.binary(BinaryKind::subtract, x, shuffled_input(b, other))
                           : b.concat({x, shuffled_input(b, shape)}, 3));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, AShortOperandRepeatsAlongLongRuns) {
  for (unsigned seed = 0; seed < seeds(8); ++seed) {
    SeededGraph b(seed);
    const Index channels = b.pick(2, 5);
    Value* x = b.input({2, b.pick(30, 1500), channels});
    b.output(b.binary(BinaryKind::subtract, x, b.input({b.pick(1, 2), 1, channels})));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, CopiesToBytesRoundAndSaturate) {
  SeededGraph b;
  Value* x = b.input({37, 64}, 400);
  b.output(b.cast(x, DType::u8));
  b.output(b.transpose(b.cast(x, DType::u8), {1, 0}));
  check(b);
}

TEST_P(MemoryBoundKernels, CopiesTransposeSliceAndConvert) {
  for (unsigned seed = 0; seed < seeds(60); ++seed) {
    SeededGraph b(seed);
    const DType dtype = b.pick({DType::f32, DType::f16, DType::u8});
    Value* x = b.input({b.pick(1, 3), b.pick(3, 70), b.pick(1, 9), b.pick(8, 72)}, 1, dtype);
    x = b.slice(x, 3, 7, 4, b.pick<Index>({-2, -1}));
    Value* y = b.input({2, b.pick(1, 130), b.pick(1, 130)}, 1, dtype);
    b.output(b.transpose(x, {0, 2, 3, 1}));
    b.output(b.cast(b.transpose(y, {0, 2, 1}), b.pick({DType::f32, DType::f16})));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, Pools) {
  for (unsigned seed = 0; seed < seeds(80); ++seed) {
    SeededGraph b(seed);
    const Index rows = b.pick<Index>({1, 2, 2, 3, 3, 5, 9});
    const Index columns = seed % 4 == 0 ? b.pick(1, 4) : rows;
    const Window window{.kernel = {rows, columns},
                        .strides = {b.pick(1, 2), b.pick(1, 2)},
                        .pads = {b.pick(0, rows / 2), b.pick(0, columns / 2), b.pick(0, rows / 2),
                                 b.pick(0, columns / 2)},
                        .ceil_mode = seed % 3 == 0};
    Value* x = b.input({b.pick(1, 2), b.pick(1, 50), b.pick(9, 22), b.pick(9, 22)});
    b.output(b.pool(x, b.pick({PoolKind::max, PoolKind::average}), window, b.pick(0, 1) == 1));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, PoolsOfLargeWindows) {
  for (unsigned seed = 0; seed < seeds(16); ++seed) {
    SeededGraph b(seed);
    const Index rows = b.pick(7, 30);
    const Index columns = b.pick(7, 30);
    const Window window{.kernel = {rows, columns},
                        .strides = {b.pick(3, 9), b.pick(1, 9)},
                        .dilations = {1, b.pick(1, 2)},
                        .pads = {b.pick(0, 3), b.pick(0, 3), b.pick(0, 3), b.pick(0, 3)},
                        .ceil_mode = seed % 3 == 0};
    Value* x = b.input({b.pick(1, 2), b.pick(1, 12), b.pick(30, 40), b.pick(60, 70)});
    b.output(b.pool(x, seed % 2 == 0 ? PoolKind::max : PoolKind::average, window, seed % 4 > 1));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, PoolsThatSlideOverFewChannels) {
  for (unsigned seed = 0; seed < seeds(16); ++seed) {
    SeededGraph b(seed);
    const Window window{.kernel = {b.pick(3, 9), b.pick(3, 13)},
                        .pads = {b.pick(0, 2), b.pick(0, 2), b.pick(0, 2), b.pick(0, 2)}};
    Value* x = b.input({b.pick(1, 2), b.pick(1, 4), b.pick(9, 40), b.pick(13, 80)});
    b.output(b.pool(x, seed % 2 == 0 ? PoolKind::max : PoolKind::average, window, seed % 4 > 1));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, Resampling) {
  for (unsigned seed = 0; seed < seeds(20); ++seed) {
    SeededGraph b(seed);
    const auto taps = [&](Index size) {
      std::vector<ResampleTap> table(b.pick(1, 30));
      for (ResampleTap& tap : table) {
        tap.low = tap.high = static_cast<int>(b.pick(0, size - 2));
        if (seed % 2 == 0) continue;
        tap = {tap.low, tap.low + 1, static_cast<float>(b.pick(1, 7)) / 8};
      }
      return table;
    };
    Value* x = b.input({b.pick(1, 2), b.pick(1, 50), b.pick(2, 12), b.pick(2, 12)});
    Resample op;
    op.rows = taps(x->shape()[2]);
    op.columns = taps(x->shape()[3]);
    Value* y = b.add(op, {x});
    if (seed % 3 == 1) y = b.concat({b.unary(b.slice(y, 1, 0, 1), relu), y}, 1);
    b.output(seed % 3 == 0 ? y : b.conv(y, {}));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, LinesAcrossPlanesThatShareSetsOfTheCache) {
  SeededGraph b;
  Value* x = b.input({2, 21, 16, 8}, 4);
  b.output(b.along(x, AxisFunction::softmax, 1));
  b.output(b.along(x, AxisFunction::layer_norm, 1));
  check(b);
}

TEST_P(MemoryBoundKernels, LinesThatAreWrittenInAnotherOrder) {
  for (const AxisFunction function : {AxisFunction::layer_norm, AxisFunction::sum}) {
    SeededGraph b;
    b.output(b.transpose(b.along(b.input({4, 70, 144}, 4), function, 2), {2, 1, 0}));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, ReductionsOfElementwiseSteps) {
  for (unsigned seed = 0; seed < seeds(40); ++seed) {
    SeededGraph b(seed);
    const Shape shape = seed % 5 == 0 ? Shape{b.pick(1, 40), b.pick(100, 3000)} : any_shape(b);
    Shape repeated = shape;
    for (Index& size : repeated) size = b.pick({Index{1}, size});
    std::vector inputs{shuffled_input(b, shape, 2), shuffled_input(b, repeated, 2)};
    if (seed % 3 == 0) std::swap(inputs[0], inputs[1]);
    Pointwise steps;
    steps.steps = {{.unary = {UnaryKind::square}}, {.operand = 1, .binary = BinaryKind::add}};
    const auto function = b.pick({AxisFunction::sum, AxisFunction::mean, AxisFunction::max});
    b.output(b.along(b.add(steps, inputs), function, b.pick(0, std::ssize(shape) - 1)));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, FunctionsAlongAnyAxis) {
  for (unsigned seed = 0; seed < seeds(120); ++seed) {
    SeededGraph b(seed);
    const Shape shape = seed % 5 == 0 ? Shape{b.pick(1, 40), b.pick(100, 3000)} : any_shape(b);
    AlongAxis op;
    op.function = static_cast<AxisFunction>(seed % 6);
    op.axis = b.pick(0, std::ssize(shape) - 1);
    op.epsilon = 1e-3F;
    std::vector<Value*> inputs = {shuffled_input(b, shape, 8)};
    for (Index extra = op.function == AxisFunction::layer_norm ? b.pick(0, 2) : 0; extra > 0;
         --extra) {
      inputs.push_back(b.constant({shape[op.axis]}));
    }
    b.output(b.add(op, inputs));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, LayerNormOfTokens) {
  for (unsigned seed = 0; seed < seeds(16); ++seed) {
    SeededGraph b(seed);
    const Index length = 8 * (seed == 0 ? 33 : b.pick(1, 200));
    AlongAxis op;
    op.function = AxisFunction::layer_norm;
    op.axis = 2;
    op.epsilon = 1e-5F;
    Value* tokens = b.linear(b.input({3, seed == 0 ? 1501 : b.pick(1, 9), 8}), length);
    std::vector<Value*> inputs = {tokens, b.constant({length}), b.constant({length})};
    inputs.resize(b.pick(1, 3));
    b.output(b.linear(b.add(op, inputs), 8));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, BetweenLayers) {
  for (unsigned seed = 0; seed < seeds(24); ++seed) {
    SeededGraph b(seed);
    const Index channels = b.pick<Index>({12, 32, 96, 200});
    const Shape shape = {b.pick(1, 3), channels, b.pick(1, 30), b.pick(1, 30)};
    Value* x = b.conv(b.input({shape[0], 8, shape[2], shape[3]}), {.channels = channels});
    Value* mean =
        b.along(b.reshape(x, {shape[0], channels, shape[2] * shape[3]}), AxisFunction::mean, 2);
    Value* gate = b.conv(b.reshape(mean, {shape[0], channels, 1, 1}), {.channels = channels});
    Value* y = b.binary(BinaryKind::multiply, x, gate);
    if (seed % 2 == 0) y = b.along(y, b.pick({AxisFunction::layer_norm, AxisFunction::softmax}), 1);
    b.output(b.conv(y, {}));
    check(b);
  }
}

TEST_P(MemoryBoundKernels, ExtremesKeepNanAndMaxPoolsPassOverIt) {
  for (const Index length : {3, 70, 1100}) {
    SeededGraph b;
    Value* x = b.input({1, 8, 4, length});
    const std::span values = b.inputs.back().mutable_values<float>();
    for (const Index place : {Index{0}, length + length / 2, 3 * length - 1}) values[place] = NAN;
    for (const Index axis : {1, 3}) {
      b.output(b.along(x, AxisFunction::max, axis));
      b.output(b.along(x, AxisFunction::min, axis));
    }
    b.output(b.pool(x, PoolKind::max, {.kernel = {2, 2}}));
    check(b);
  }
}

}  // namespace
}  // namespace tercel::test
