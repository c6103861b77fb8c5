#include "ops/pool.h"

#include <algorithm>
#include <limits>

#include "graph/limits.h"
#include "ops/quantized.h"
#include "ops/reference.h"

namespace tercel {

bool Pool::has_kernels_for(const Node& node) const {
  return node.output()->dtype() == DType::u8 ? only_selects(*this)
                                             : Primitive::has_kernels_for(node);
}

std::optional<TensorTypes> Pool::infer(const Operands& inputs) const {
  expect_at_most(inputs, 1);
  if (kind == PoolKind::average) expect_float(inputs, 0);
  const Shape& x = inputs.shape(0);
  const std::vector<WindowAxis> axes = window.resolve(x);
  return TensorTypes{{inputs.dtype(0), window_output_shape({x[0], x[1]}, axes)}};
}

void Pool::evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const {
  const std::vector<WindowAxis> axes = window.resolve(inputs.shape(0));
  FoldingBudget::spend(outputs[0].size(), tap_count(axes) * FoldingBudget::per_gathered_element);
  const Lines in(inputs.shape(0), 1);
  const Index area = Lines(outputs[0].shape(), 1).inner;
  const Reals x = reals(inputs.value(0));
  const bool is_max = kind == PoolKind::max;

  Reals y(outputs[0].size(), is_max ? -std::numeric_limits<double>::infinity() : 0);
  Reals counts(area);
  for (Index tap = 0; tap < tap_count(axes); ++tap) {
    const std::vector<Index> sources = tap_sources(axes, tap);
    const auto takes_part = [&](Index at) {
      return at >= 0 || (at == in_padding && pads_are_zeros);
    };
    for (Index i = 0; i < area; ++i) counts[i] += takes_part(sources[i]) ? 1 : 0;
    for (Index plane = 0; plane < in.outer * in.length; ++plane) {
      for (Index i = 0; i < area; ++i) {
        if (!takes_part(sources[i])) continue;
        const double value = sources[i] < 0 ? 0 : x[plane * in.inner + sources[i]];
        double& result = y[plane * area + i];
        result = is_max ? std::max(result, value) : result + value;
      }
    }
  }
  if (!is_max) {
    for (Index i = 0; i < outputs[0].size(); ++i) y[i] /= std::max(counts[i % area], 1.0);
  }
  store(y, outputs[0]);
}

}  // namespace tercel
