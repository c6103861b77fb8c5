#include "ops/views.h"

#include <algorithm>

#include "base/copy_bytes.h"
#include "base/error.h"

namespace tercel {

std::optional<TensorTypes> ViewOperator::infer(const Operands& inputs) const {
  return TensorTypes{{inputs.dtype(0), view(Layout::row_major(inputs.shape(0))).value().shape}};
}

void ViewOperator::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  outputs[0] = inputs.value(0).gathered(view(Layout::row_major(inputs.shape(0))).value());
}

std::vector<Index> TransposeView::inverse() const {
  std::vector<Index> order(permutation.size());
  for (Index axis = 0; axis < std::ssize(permutation); ++axis) order[permutation[axis]] = axis;
  return order;
}

std::optional<Layout> TransposeView::source_view(const Layout& output,
                                                 const Shape& /*input*/) const {
  return output.transposed(inverse());
}

std::shared_ptr<const Primitive> TransposeView::behind_new_axis() const {
  std::vector<Index> order{0};
  for (const Index axis : permutation) order.push_back(axis + 1);
  return std::make_shared<TransposeView>(std::move(order));
}

std::optional<TensorTypes> Concat::infer(const Operands& inputs) const {
  TensorType joined = inputs.type(0);
  const Index along = normalize_axis(axis, joined.rank());
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    TensorType expected = joined;
    if (inputs.type(i).rank() == joined.rank()) expected.shape[along] = inputs.shape(i)[along];
    if (inputs.type(i) != expected) {
      fail("cannot join {} and {} along axis {}", to_string(inputs.type(0)),
           to_string(inputs.type(i)), along);
    }
    joined.shape[along] += expected.shape[along];
  }
  return TensorTypes{joined};
}

void Concat::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Shape& shape = outputs[0].shape();
  const auto outer_axes = static_cast<std::size_t>(normalize_axis(axis, std::ssize(shape)));
  const auto rows = static_cast<std::size_t>(element_count(std::span(shape).first(outer_axes)));
  std::byte* to = outputs[0].mutable_bytes().data();
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto bytes = inputs.value(i).bytes();
      const std::size_t length = bytes.size() / rows;
      to = copy_bytes(bytes.subspan(row * length, length), to);
    }
  }
}

}  // namespace tercel
