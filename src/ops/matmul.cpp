#include "ops/matmul.h"

#include "graph/limits.h"
#include "ops/along_axis.h"
#include "ops/reference.h"

namespace tercel {
namespace {

/// A product of stacks of matrices: [stack..., m, k] by [stack..., k, n].
struct Product {
  Shape a;
  Shape b;
  Shape result;

  Product(const Shape& left, const Shape& right) : a(left), b(right) {
    if (left.size() == 1) a.insert(a.begin(), 1);
    if (right.size() == 1) b.push_back(1);
    if (left.empty() || right.empty() || a.back() != b.end()[-2]) {
      fail("cannot multiply matrices of {} and {}", to_string(left), to_string(right));
    }
    const Shape stack = broadcast_shapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
    for (Shape* operand : {&a, &b}) {
      operand->erase(operand->begin(), operand->end() - 2);
      operand->insert(operand->begin(), stack.begin(), stack.end());
    }
    result = stack;
    if (left.size() > 1) result.push_back(a.end()[-2]);
    if (right.size() > 1) result.push_back(b.back());
  }
};

/// Unsigned, so that overflow wraps.
void multiply_add_integers(const std::uint64_t* a, const std::uint64_t* b, std::uint64_t* c,
                           Index m, Index k, Index n) {
  for (Index row = 0; row < m; ++row) {
    for (Index i = 0; i < k; ++i) {
      for (Index j = 0; j < n; ++j) c[row * n + j] += a[row * k + i] * b[i * n + j];
    }
  }
}

template <class T>
std::vector<T> multiply_stacks(const Tensor& left, const Tensor& right,
                               void (*kernel)(const T*, const T*, T*, Index, Index, Index)) {
  const Product product(left.shape(), right.shape());
  const Tensor columns = right.rank() == 1 ? right.reshaped({right.size(), 1}) : right;
  const std::vector<T> a = broadcast(left, product.a).to_vector<T>();
  const std::vector<T> b = broadcast(columns, product.b).to_vector<T>();
  const auto [count, m, k] = Lines(product.a, -2);
  const Index n = product.b.back();
  std::vector<T> c(element_count(product.result));
  for (Index i = 0; i < count; ++i) {
    kernel(a.data() + i * m * k, b.data() + i * k * n, c.data() + i * m * n, m, k, n);
  }
  return c;
}

Reals multiply(const Tensor& left, const Tensor& right, double scale) {
  Reals c = multiply_stacks(left, right, multiply_add);
  for (double& x : c) x *= scale;
  return c;
}

Shape with_last(Shape shape, Index size) {
  shape.back() = size;
  return shape;
}

}  // namespace

std::optional<TensorTypes> MatMul::infer(const Operands& inputs) const {
  if (!is_float(inputs.dtype(0)) || !is_float(inputs.dtype(1))) expect_same_dtype(inputs, 1);
  return TensorTypes{{inputs.dtype(0), Product(inputs.shape(0), inputs.shape(1)).result}};
}

void MatMul::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  FoldingBudget::spend(outputs[0].size(), inputs.shape(0).back());
  if (is_float(inputs.dtype(0))) {
    store(multiply(inputs.value(0), inputs.value(1), scale), outputs[0]);
    return;
  }
  const auto bits = multiply_stacks(inputs.value(0), inputs.value(1), multiply_add_integers);
  outputs[0] = Tensor::from(outputs[0].shape(), bits).cast(outputs[0].dtype());
}

std::optional<TensorTypes> Attention::infer(const Operands& inputs) const {
  for (std::size_t i = 0; i < 3; ++i) expect_rank_from(inputs, i, 2);
  const Shape& queries = inputs.shape(0);
  Shape keys = queries;
  keys.end()[-2] = inputs.shape(1).end()[-2];
  expect_shape(inputs, 1, keys);
  expect_shape(inputs, 2, with_last(keys, inputs.shape(2).back()));
  const Index columns = inputs.has(4) ? inputs.shape(4).back() : 1;
  expect_broadcasts_to(inputs, 3, with_last(queries, keys.end()[-2] / columns));
  expect_broadcasts_to(inputs, 4, with_last(queries, columns));
  return TensorTypes{{inputs.dtype(0), with_last(queries, inputs.shape(2).back())}};
}

void Attention::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Tensor& keys = inputs.value(1);
  std::vector<Index> last_two_swapped = first_indices(keys.rank());
  std::swap(last_two_swapped.back(), last_two_swapped.end()[-2]);
  const Layout columns = Layout::row_major(keys.shape()).transposed(last_two_swapped);

  const Shape shape = with_last(inputs.shape(0), columns.shape.back());
  Reals scores = multiply(inputs.value(0), keys.gathered(columns), scale);
  const Index width = inputs.has(4) ? inputs.shape(4).back() : 1;
  if (inputs.has(3)) {
    const Reals mask = reals(broadcast(inputs.value(3), with_last(shape, shape.back() / width)));
    for (Index i = 0; i < std::ssize(scores); ++i) scores[i] += mask[i / width];
  }
  if (inputs.has(4)) {
    const Reals mask = reals(broadcast(inputs.value(4), with_last(shape, width)));
    for (Index i = 0; i < std::ssize(scores); ++i)
      scores[i] += mask[i / shape.back() * width + i % width];
  }
  AlongAxis softmax;
  softmax.axis = keys.rank() - 1;
  const Tensor weights = tercel::evaluate(softmax, {Tensor::from(shape, scores)}).front();
  store(multiply(weights, inputs.value(2), 1), outputs[0]);
}

}  // namespace tercel
