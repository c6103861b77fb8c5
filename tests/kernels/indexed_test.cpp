// The kernels that take any element type, on seeded shapes and strides.

#include "ops/indexed.h"

#include <numeric>

#include "base/error.h"
#include "compiler/compiler.h"
#include "ops/exact.h"
#include "ops/integer_functions.h"
#include "ops/pointwise.h"
#include "ops/quantized.h"
#include "ops/roi_align.h"
#include "ops/views.h"
#include "runtime/session.h"
#include "support/reference_check.h"

namespace tercel::test {
namespace {

class IndexedKernels : public BackendTest {};

Shape small_shape(SeededGraph& b) {
  Shape shape(b.pick(1, 4));
  for (Index& size : shape) size = b.pick(1, 5);
  shape[b.pick(0, std::ssize(shape) - 1)] = b.pick<Index>({8, 19, 70, 300});
  return shape;
}

DType any_kernel_type(SeededGraph& b) {
  using enum DType;
  return b.pick({f32, f32, f16, u8, i8, i16, u16, i32, u32, i64, boolean});
}

/// An input of whole numbers in [low, high], which lies with its axes reversed half the time.
Value* whole_input(SeededGraph& b, Shape shape, DType dtype, Index low, Index high) {
  const bool reversed = b.pick(0, 1) == 1;
  if (reversed) std::ranges::reverse(shape);
  std::vector<Index> values(element_count(shape));
  for (Index& value : values) value = b.pick(low, high);
  b.inputs.push_back(Tensor::from(shape, values).cast(dtype));
  Value* input = b.graph.add_input(text("input{}", b.inputs.size()), b.inputs.back().type());
  std::vector<Index> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  return reversed ? b.transpose(input, order) : input;
}

Value* indices_into(SeededGraph& b, const Shape& shape, Index length) {
  return whole_input(b, shape, b.pick({DType::i32, DType::i64}), -length, length - 1);
}

TEST_P(IndexedKernels, GatherBroadcastsItsDataAndItsIndices) {
  for (unsigned seed = 0; seed < seeds(60); ++seed) {
    SeededGraph b(seed);
    Shape data = small_shape(b);
    Shape indices = data;
    const Index axis = b.pick(0, std::ssize(data) - 1);
    for (Index i = 0; i < std::ssize(data); ++i) {
      if (const Index side = b.pick(0, 2); i != axis && side < 2)
        (side == 0 ? data : indices)[i] = 1;
    }
    indices[axis] = b.pick(1, 40);
    Value* x = whole_input(b, data, any_kernel_type(b), -100, 100);
    b.output(b.add(Gather(axis), {x, indices_into(b, indices, data[axis])}));
    check(b);
  }
}

TEST_P(IndexedKernels, ScatterAppliesItsUpdatesInOrder) {
  using enum BinaryKind;
  for (unsigned seed = 0; seed < seeds(60); ++seed) {
    SeededGraph b(seed);
    const Shape data = small_shape(b);
    Shape updates = data;
    const Index axis = b.pick(0, std::ssize(data) - 1);
    updates[axis] = seed % 5 == 0 ? b.pick(100, 400) : b.pick(1, 12);
    const auto reduction = b.pick<std::optional<BinaryKind>>({{}, {}, add, multiply, min, max});
    const DType dtype =
        reduction ? b.pick({DType::f32, DType::i32, DType::i64}) : any_kernel_type(b);
    b.output(
        b.add(Scatter(axis, reduction),
              {whole_input(b, data, dtype, -3, 3), indices_into(b, updates, data[axis]),
               whole_input(b, updates, dtype, seed % 5 == 0 ? -1 : -3, seed % 5 == 0 ? 1 : 3)}));
    check(b);
  }
}

TEST_P(IndexedKernels, ScatterOfWholeRows) {
  using enum BinaryKind;
  for (const std::optional<BinaryKind> reduction : {std::optional<BinaryKind>(), {add}, {max}}) {
    SeededGraph b;
    const Shape updates = {20, 37};
    Value* rows = b.add(BroadcastView(updates), {indices_into(b, {20, 1}, 9)});
    b.output(b.add(Scatter(0, reduction), {b.input({9, 37}), rows, b.input(updates)}));
    check(b);
  }
}

/// Positions that are near each other would pass for close, so their error is made large.
void output_exactly(SeededGraph& b, Value* integers) {
  Value* prime =
      b.graph.add_constant("prime", Tensor::from<Index>({}, {13}).cast(integers->dtype()));
  b.output(integers);
  if (integers->dtype() != DType::boolean)
    b.output(b.add(IntegerArithmetic(BinaryKind::modulo), {integers, prime}));
}

TEST_P(IndexedKernels, RankBreaksTiesByPosition) {
  for (unsigned seed = 0; seed < seeds(48); ++seed) {
    SeededGraph b(seed);
    Shape shape = small_shape(b);
    Index axis = b.pick(0, std::ssize(shape) - 1);
    if (seed % 8 == 0) std::tie(shape, axis) = std::pair(Shape{2, b.pick(4000, 9000)}, 1);
    const DType dtype = b.pick({DType::f32, DType::f32, DType::f16, DType::i32, DType::u8});
    Value* x = seed % 3 == 0 ? b.input(shape) : whole_input(b, shape, dtype, -20, 20);
    const Index count = b.pick({Index{1}, b.pick(1, shape[axis]), shape[axis]});
    output_exactly(b, b.add(Rank(axis, count, seed % 2 == 0), {x}));
    check(b);
  }
}

TEST_P(IndexedKernels, RankOfLongLines) {
  const std::pair<Index, Index> cases[] = {
      {40001, 1},    {9001, 5},     {50003, 90},   {3001, 1024}, {1500, 1025},
      {9001, 1500},  {40001, 1100}, {200, 130},    {70001, 100}, {66000, 501},
      {81900, 1000}, {65537, 1023}, {270001, 1030}};
  for (const auto& [length, count] : cases) {
    SeededGraph b(count);
    const Shape shape{2, length};
    Value* x = count % 2 == 0 ? b.input(shape) : whole_input(b, shape, DType::i32, -200, 200);
    output_exactly(b, b.add(Rank(1, count, count % 3 == 0), {x}));
    check(b);
  }
}

TEST_P(IndexedKernels, RankOfLinesThatAreInOrder) {
  for (const Index count : {8, 60}) {
    SeededGraph b;
    Value* x = b.input({count == 8 ? 1000 : 70000});
    const std::span values = b.inputs[0].mutable_values<float>();
    // In steps that FP16 holds too.
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i >> 6);
    for (const bool largest : {false, true}) b.output(b.add(Rank(0, count, largest), {x}));
    check(b);
  }
}

TEST_P(IndexedKernels, RankPutsNanAboveAllAndZerosLevel) {
  for (const Index count : {1, 7}) {
    SeededGraph b;
    Value* x = b.input({7});
    b.inputs[0] = Tensor::from<float>({7}, {-0.0F, HUGE_VALF, 0, -NAN, -HUGE_VALF, -0.0F, NAN});
    for (const bool largest : {false, true}) b.output(b.add(Rank(0, count, largest), {x}));
    check(b);
  }
}

TEST_P(IndexedKernels, SampleReadsZerosOutside) {
  for (unsigned seed = 0; seed < seeds(32); ++seed) {
    SeededGraph b(seed);
    const Shape points{b.pick(1, 3), b.pick(1, 50), b.pick(1, 5)};
    Value* images =
        b.input({points[0], b.pick<Index>({1, 3, 8, 21, 32}), b.pick(1, 9), b.pick(1, 9)});
    Value* at =
        b.unary(b.input({points[0], points[1], points[2], 2}, 5), {UnaryKind::affine, 1, 3});
    b.output(b.add(Sample(), {b.transpose(images, {0, 2, 3, 1}), at,
                              seed % 2 == 0 ? b.input(points) : nullptr}));
    check(b);
  }
}

TEST_P(IndexedKernels, RoiAlignTakesRegionsOfAnySize) {
  for (unsigned seed = 0; seed < seeds(24); ++seed) {
    SeededGraph b(seed);
    const Index regions = b.pick(1, 20);
    Value* images =
        b.input({b.pick(1, 3), b.pick<Index>({1, 3, 8, 21, 32}), b.pick(1, 19), b.pick(1, 19)});
    // Some are reversed, and some reach far outside.
    Value* corners =
        b.unary(b.input({regions, 4}, b.pick({9.0F, 60.0F})), {UnaryKind::affine, 1, 8});
    const RegionRule rule{b.pick({1.0F, 0.25F}), seed % 2 == 0, b.pick({0, 0, 1, 3})};
    b.output(
        b.add(RoiAlign(rule, {b.pick(1, 5), b.pick(1, 5)}, true),
              {images, corners, whole_input(b, {regions}, DType::i64, 0, images->shape()[0] - 1)}));
    check(b);
  }
}

TEST_P(IndexedKernels, EveryFunctionOfIntegers) {
  for (unsigned seed = 0; seed < seeds(4 * binary_kinds); ++seed) {
    SeededGraph b(seed);
    const auto function = static_cast<BinaryKind>(seed % binary_kinds);
    const DType dtype =
        b.pick({DType::i8, DType::u8, DType::i16, DType::i32, DType::u32, DType::i64});
    const Shape shape = small_shape(b);
    const Index reach = b.pick({Index{5}, Index{1} << 40});
    Value* right = divides(function) ? whole_input(b, {shape.back()}, dtype, -9, -1)
                                     : whole_input(b, {shape.back()}, dtype, -5, 5);
    Value* result =
        b.add(IntegerArithmetic(function), {whole_input(b, shape, dtype, -reach, reach), right});
    output_exactly(b, result);
    output_exactly(
        b, b.add(Convert(b.pick({DType::boolean, DType::i8, DType::i64}), false), {result}));
    check(b);
  }
}

TEST_P(IndexedKernels, ChainsReadAndWriteEveryType) {
  for (unsigned seed = 0; seed < seeds(48); ++seed) {
    SeededGraph b(seed);
    const Shape shape = small_shape(b);
    Pointwise chain;
    chain.result = any_kernel_type(b);
    chain.steps = {{.operand = 1, .binary = BinaryKind::multiply},
                   {.unary = {UnaryKind::affine, 0.75F, 0}}};
    if (chain.result == DType::boolean)
      chain.steps.push_back({.operand = 1, .binary = BinaryKind::less});
    b.output(b.add(chain, {whole_input(b, shape, any_kernel_type(b), 0, 100),
                           whole_input(b, shape, DType::i8, -9, 9)}));
    check(b);
  }
}

TEST_P(IndexedKernels, AccumulateFoldsAndScans) {
  using enum BinaryKind;
  for (unsigned seed = 0; seed < seeds(48); ++seed) {
    SeededGraph b(seed);
    const Shape shape = seed % 3 == 0 ? Shape{b.pick(1, 2), b.pick(500, 9000)} : small_shape(b);
    const BinaryKind function = b.pick({add, add, multiply, min, max});
    const Index reach = function == multiply ? 1 : 50;
    Value* x = whole_input(b, shape, b.pick({DType::f32, DType::i32, DType::i64}), -reach, reach);
    b.output(b.add(
        Accumulate(function, seed % 3 == 0 ? 1 : b.pick(0, std::ssize(shape) - 1), seed % 2 == 0),
        {x}));
    check(b);
  }
}

TEST_P(IndexedKernels, FitGridSpansEachRowAndZero) {
  for (unsigned seed = 0; seed < seeds(24); ++seed) {
    SeededGraph b(seed);
    const Shape shape = seed % 6 == 0 ? Shape{2, 37, 61, 45} : small_shape(b);
    const Index low = b.pick<Index>({-900, 0, 5});
    Value* grids = b.add(
        FitGrid(), {whole_input(b, shape, DType::f32, low, low + b.pick<Index>({0, 700, 2000}))});
    for (const Index part : {0, 1}) b.output(b.slice(grids, 1, part, 1));
    check(b);
  }
}

TEST_P(IndexedKernels, BadDataFailsOneRunAndNoLater) {
  for (const bool gathers : {true, false}) {
    SeededGraph b;
    Value* x = whole_input(b, {4}, DType::i64, 5, 5);
    Value* y = whole_input(b, {4}, DType::i64, 1, 1);
    b.output(gathers ? b.add(Gather(0), {x, y})
                     : b.add(IntegerArithmetic(BinaryKind::divide), {x, y}));
    Session session(compile(b.graph.clone(), backend));
    const auto first_result = [&](Index last) {
      const Tensor second = Tensor::from<Index>({4}, {1, 1, 1, last});
      session.set_inputs(std::array{b.inputs[0].view(), second.view()});
      session.compute();
      return *static_cast<const Index*>(session.fetch_outputs()[0].data);
    };
    EXPECT_THROW(first_result(gathers ? 4 : 0), Error);
    EXPECT_EQ(first_result(1), 5);
  }
}

TERCEL_ON_EVERY_BACKEND(IndexedKernels);

}  // namespace
}  // namespace tercel::test
