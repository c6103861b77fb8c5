#pragma once

#include <random>
#include <vector>

#include "graph/graph.h"
#include "ops/along_axis.h"
#include "ops/conv.h"
#include "ops/pool.h"

namespace tercel::test {

inline constexpr Unary relu{UnaryKind::clip, 0, std::numeric_limits<float>::infinity()};

struct ConvOptions {
  Index channels = 8;
  Shape kernel = {1, 1};
  Shape strides = {1, 1};
  Shape pads;  ///< Empty for half the kernel.
  Shape dilations = {1, 1};
  Index groups = 1;
  Epilogue epilogue;  ///< A residual, if asked for, is a new graph input.
};

/// Builds graphs of lowered operators, with seeded inputs and weights that FP16 holds exactly.
class SeededGraph {
 public:
  explicit SeededGraph(unsigned seed = 1) : random_(seed) {}

  /// Uniform in [low, high].
  Index pick(Index low, Index high);

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[pick(0, std::ssize(choices) - 1)];
  }

  /// Uniform in [-scale, scale], or all of an 8-bit type's range.
  Tensor random_tensor(const Shape& shape, float scale = 1, DType dtype = DType::f32);

  Value* input(const Shape& shape, float scale = 1, DType dtype = DType::f32);
  Value* constant(const Shape& shape, float scale = 1);
  void output(Value* value);

  template <class Op>
  Value* add(Op op, std::vector<Value*> operands) {
    return add_shared(std::make_shared<Op>(std::move(op)), std::move(operands));
  }

  Value* conv(Value* x, const ConvOptions& options);
  Value* linear(Value* x, Index channels, Epilogue epilogue = {});
  Value* pool(Value* x, PoolKind kind, const Window& window, bool pads_are_zeros = false);
  Value* unary(Value* x, Unary function);
  Value* binary(BinaryKind kind, Value* a, Value* b);
  Value* cast(Value* x, DType dtype);
  Value* along(Value* x, AxisFunction function, Index axis);
  Value* reshape(Value* x, Shape shape);
  Value* transpose(Value* x, std::vector<Index> permutation);
  Value* slice(Value* x, Index axis, Index start, Index count, Index step = 1);
  Value* concat(std::vector<Value*> parts, Index axis);

  Graph graph;
  std::vector<Tensor> inputs;

 private:
  Value* add_shared(std::shared_ptr<const Operator> op, std::vector<Value*> operands);

  std::mt19937 random_;
};

}  // namespace tercel::test
