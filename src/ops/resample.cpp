#include "ops/resample.h"

#include "ops/quantized.h"
#include "ops/reference.h"

namespace tercel {
namespace {

double blend(double low, double high, double fraction) {
  return fraction == 0 ? low : (1 - fraction) * low + fraction * high;
}

}  // namespace

bool Resample::has_kernels_for(const Node& node) const {
  return node.output()->dtype() == DType::u8 ? only_selects(*this)
                                             : Primitive::has_kernels_for(node);
}

std::optional<TensorTypes> Resample::infer(const Operands& inputs) const {
  expect_rank(inputs, 0, 4);
  const Shape& x = inputs.shape(0);
  return TensorTypes{{inputs.dtype(0), {x[0], x[1], std::ssize(rows), std::ssize(columns)}}};
}

void Resample::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const Shape& shape = inputs.shape(0);
  const Reals x = reals(inputs.value(0));
  Reals y;
  y.reserve(outputs[0].size());
  for (Index plane = 0; plane < shape[0] * shape[1]; ++plane) {
    for (const ResampleTap& row : rows) {
      const double* top = &x[(plane * shape[2] + row.low) * shape[3]];
      const double* bottom = &x[(plane * shape[2] + row.high) * shape[3]];
      for (const auto& [left, right, fraction] : columns) {
        y.push_back(blend(blend(top[left], top[right], fraction),
                          blend(bottom[left], bottom[right], fraction), row.fraction));
      }
    }
  }
  store(y, outputs[0]);
}

}  // namespace tercel
