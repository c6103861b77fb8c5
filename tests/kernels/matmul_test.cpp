#include "ops/matmul.h"

#include "support/reference_check.h"

namespace tercel::test {
namespace {

class MatrixKernels : public BackendTest {};
TERCEL_ON_EVERY_BACKEND(MatrixKernels);

TEST_P(MatrixKernels, BatchedProductsBroadcast) {
  for (unsigned seed = 0; seed < seeds(40); ++seed) {
    SeededGraph b(seed);
    const Index rows = b.pick(1, 100);
    const Index depth = seed % 2 == 0 ? 8 * b.pick(1, 12) : b.pick(1, 100);
    const Index columns = b.pick(1, 100);
    const Index heads = b.pick<Index>({1, 3});
    Value* left = seed % 5 == 0 ? b.input({rows, depth}) : b.input({2, 3, rows, depth});
    Value* right = seed % 3 == 0 ? b.input({heads, depth, columns})
                                 : b.transpose(b.input({heads, columns, depth}), {0, 2, 1});
    MatMul op;
    op.scale = 0.5F;
    b.output(b.add(op, {left, right}));
    check(b);
  }
}

TEST_P(MatrixKernels, LongSumsForFewOutputs) {
  for (unsigned seed = 0; seed < seeds(8); ++seed) {
    SeededGraph b(seed);
    const Index depth = b.pick(400, 3000);
    const Index columns = b.pick(1, 70);
    Value* right =
        seed % 2 == 0 ? b.input({depth, columns}) : b.transpose(b.input({columns, depth}), {1, 0});
    b.output(b.add(MatMul(), {b.input({2, b.pick(1, 70), depth}), right}));
    check(b);
  }
}

TEST_P(MatrixKernels, MoreColumnsOfTilesThanAGridHasRows) {
  if (GetParam() == "cpu") GTEST_SKIP() << "the CPU has no grid";
  SeededGraph b;
  b.output(b.add(MatMul(), {b.input({2, 2}), b.input({2, 64 * 65536 + 8})}));
  check(b);
}

TEST_P(MatrixKernels, Attention) {
  for (unsigned seed = 0; seed < seeds(30); ++seed) {
    SeededGraph b(seed);
    const Index queries = b.pick(1, 140);
    const Index keys = b.pick(1, 200);
    const Index depth = b.pick<Index>({5, 16, 32, 48, 64, 128});
    const Index width = seed % 4 == 0 ? b.pick(1, 128) : depth;
    const auto heads = [&](Index length, Index size, float scale) {
      return b.transpose(b.input({2, length, 3, size}, scale), {0, 2, 1, 3});
    };
    std::vector<Value*> inputs = {heads(queries, depth, 3), heads(keys, depth, 3),
                                  heads(keys, width, 1)};
    const Shape mask = {3, b.pick({Index{1}, queries}), keys};
    if (seed % 3 == 0) inputs.push_back(seed % 2 == 0 ? b.input(mask, 4) : b.constant(mask, 4));
    Attention op;
    op.scale = 0.2F;
    b.output(b.add(op, inputs));
    check(b);
  }
}

TEST_P(MatrixKernels, AttentionOverTransposedKeysAndValues) {
  for (unsigned seed = 0; seed < seeds(12); ++seed) {
    SeededGraph b(seed);
    const Index queries = seed % 2 == 0 ? b.pick(1, 4) : b.pick(5, 100);
    const Index keys = b.pick(1, 300);
    const Index width = b.pick<Index>({8, 32, 64});
    const auto factor = [&](bool is_transposed, float scale) {
      return is_transposed ? b.transpose(b.input({3, width, keys}, scale), {0, 2, 1})
                           : b.input({3, keys, width}, scale);
    };
    Attention op;
    op.scale = 0.2F;
    b.output(b.add(
        op, {b.input({3, queries, width}, 3), factor(seed % 3 != 0, 3), factor(seed % 3 != 1, 1)}));
    check(b);
  }
}

TEST_P(MatrixKernels, AttentionOverAGridOfKeys) {
  for (unsigned seed = 0; seed < seeds(16); ++seed) {
    SeededGraph b(seed);
    const Index queries = b.pick(1, 200);
    const Index rows = b.pick(1, 9);
    const Index columns = seed % 2 == 0 ? 2 * b.pick(1, 12) : 64 * b.pick(1, 2);
    const Index width = b.pick<Index>({32, 64, 80});
    Attention op;
    op.scale = 0.1F;
    op.mask_is_learned = true;
    b.output(b.add(
        op, {b.input({2, queries, width}, 3), b.input({2, rows * columns, width}, 3),
             b.input({2, rows * columns, width}), b.transpose(b.input({rows, queries}, 2), {1, 0}),
             b.input({2, queries, columns}, 2)}));
    check(b);
  }
}

TEST_P(MatrixKernels, AttentionOverManyKeys) {
  for (unsigned seed = 0; seed < seeds(12); ++seed) {
    SeededGraph b(seed);
    const Index queries = b.pick(1, 270);
    const Index keys = 2 * b.pick(130, 500);
    const Index width = b.pick<Index>({32, 64, 72});
    std::vector<Value*> inputs = {b.input({2, queries, width}, 3), b.input({2, keys, width}, 3),
                                  b.input({2, keys, width})};
    if (seed % 3 == 1) inputs.push_back(b.constant({queries, keys}, 4));
    if (seed % 3 == 2)
      inputs.push_back(b.unary(b.input({2, queries, keys}), {UnaryKind::affine, 4, 0}));
    Attention op;
    op.scale = seed == 0 ? -0.1F : 0.1F;
    b.output(b.add(op, inputs));
    check(b);
  }
}

}  // namespace
}  // namespace tercel::test
