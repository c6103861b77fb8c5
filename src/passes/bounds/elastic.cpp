#include "passes/bounds/elastic.h"

#include <algorithm>

#include "ops/onnx/attributes.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"
#include "ops/views.h"
#include "passes/windows.h"

namespace tercel::bounds {

Value* whole_number(Builder& b, Index value) {
  return b.constant(Tensor::from<Index>({}, {value}));
}

Value* clamped(Builder& b, Value* x, Value* least, Value* most) {
  return b.binary(BinaryKind::min, b.binary(BinaryKind::max, x, least), most);
}

Value* size_in(Builder& b, Value* list, Index position) {
  while (const Node* maker = list->producer) {
    if (maker->as<ReshapeView>()) {
      list = maker->input(0);
    } else if (const auto* slice = maker->as<SliceView>(); slice != nullptr && list->rank() == 1) {
      position = slice->start + position * slice->step;
      list = maker->input(0);
    } else if (maker->as<Concat>() && list->rank() == 1) {
      auto part = maker->inputs.begin();
      while (position >= (*part)->size()) position -= (*part++)->size();
      list = *part;
    } else {
      break;
    }
  }
  if (list->size() > 1) list = b.slice(b.reshape(list, {list->size()}), 0, position, 1);
  return b.cast(b.reshape(list, {}), DType::i64);
}

Value* Elastic::length(Builder& b, Index axis) const { return along(b, axis).length; }

ElasticAxis Elastic::along(Builder& b, Index axis) const {
  if (const std::optional<ElasticAxis>& own = axes[axis]) return *own;
  const Index size = base->shape()[axis];
  return {whole_number(b, size), [size](Builder& in, Value* at) {
            at = clamped(in, at, whole_number(in, 0), whole_number(in, size - 1));
            return Recipe{in.reshape(at, {1, at->size()})};
          }};
}

void Elastic::shift(Builder& b, Index axis, Value* offset, Value* length, bool fills) {
  axes[axis] = {length, [before = along(b, axis), offset, fills](Builder& in, Value* at) {
                  at = in.plus(at, offset);
                  Recipe recipe = before.recipe(in, at);
                  if (!fills) return recipe;
                  Value* is_inside = in.exact_binary(
                      BinaryKind::min,
                      in.compare(BinaryKind::less_or_equal, whole_number(in, 0), at),
                      in.compare(BinaryKind::less, at, before.length));
                  Value* weights = recipe.weights != nullptr
                                       ? recipe.weights
                                       : in.filled(1, DType::f32, recipe.sources->shape());
                  recipe.weights = in.exact_binary(BinaryKind::keep_if, weights, is_inside);
                  return recipe;
                }};
}

void Elastic::settle(Builder& b, Index axis, Value* positions) {
  const auto [sources, weights] = along(b, axis).recipe(b, positions);
  Shape list(base->rank(), 1);
  list[axis] = positions->size();
  const auto row = [&](Value* table, Index tap) {
    return b.reshape(b.slice(table, 0, tap, 1), list);
  };
  Value* sum = nullptr;
  for (Index tap = 0; tap < sources->shape()[0]; ++tap) {
    Value* term = b.gather(base, row(sources, tap), axis);
    if (weights != nullptr) {
      // Times zero, an infinite neighbour would spoil a position that does not read it.
      Value* weight = b.cast(row(weights, tap), base->dtype());
      term = b.exact_binary(BinaryKind::keep_if, b.times(term, weight), weight);
    }
    sum = b.plus(term, sum);
  }
  base = sum;
  axes[axis].reset();
}

void Elastic::refuse_if(Builder& b, Value* condition) {
  if (condition->constant && integer_scalar(condition->constant) == 0) return;
  is_wrong = is_wrong != nullptr ? b.exact_binary(BinaryKind::max, is_wrong, condition) : condition;
}

Value* Elastic::checked_zero(Builder& b, DType dtype) const {
  if (is_wrong == nullptr) return nullptr;
  // A kernel can end a run only through an index that is outside.
  return b.reshape(b.gather(b.filled(0, dtype, {1}), b.reshape(is_wrong, {1}), 0), {});
}

Twin Elastic::twin(Builder& b) const {
  if (std::ranges::any_of(axes, [](const auto& axis) { return axis.has_value(); }))
    return {.data = base, .elastic = std::make_shared<Elastic>(*this)};
  return {b.plus(base, checked_zero(b, base->dtype()))};
}

namespace {

Elastic elastic_of(const Twin& x) { return x.elastic ? *x.elastic : Elastic(x.data); }

Value* is_negative(Builder& b, Value* x) {
  return b.compare(BinaryKind::less, x, whole_number(b, 0));
}

Value* from_front(Builder& b, Value* index, Value* length) {
  if (index->constant && index->size() == 1 && integer_scalar(index->constant) >= 0) return index;
  return b.plus(index, b.exact_binary(BinaryKind::keep_if, length, is_negative(b, index)));
}

Twins elastic_zeros(const Call& call) {
  Builder& b = call.b;
  Value* list = call.input(0).data;
  Value* fill = call.on(b, {b.filled(1, DType::i64, {1})}).front();
  if (list->rank() != 1 || !is_kernel_float(fill->dtype()) || real_scalar(fill->constant) != 0)
    return {};
  Elastic zeros(b.reshape(fill, Shape(list->size(), 1)));
  zeros.is_zero = true;
  for (Index axis = 0; axis < list->size(); ++axis) {
    Value* size = size_in(b, list, axis);
    zeros.refuse_if(b, is_negative(b, size));
    zeros.axes[axis] = {size, zeros.along(b, axis).recipe};
  }
  return {zeros.twin(b)};
}

Twins elastic_shape(const Call& call, const Elastic& x) {
  if (!call.node.source.attributes.empty()) return {};
  Values sizes;
  for (Index axis = 0; axis < x.base->rank(); ++axis)
    sizes.push_back(call.b.reshape(x.length(call.b, axis), {1}));
  return {{call.b.concat(sizes, 0)}};
}

Twins elastic_slice(const Call& call, Elastic x) {
  Builder& b = call.b;
  Value* starts = call.input(1).data;
  Value* ends = call.input(2).data;
  if (starts == nullptr || ends == nullptr || starts->size() != ends->size()) return {};
  const auto listed = [&](std::size_t input, const Shape& fallback) {
    return call.input(input).data == nullptr ? fallback
           : call.constant(input)            ? integers(call.constant(input))
                                             : Shape();
  };
  const Shape ones(starts->size(), 1);
  const Shape axes = onnx::normalize_axes(listed(3, first_indices(starts->size())), x.base->rank());
  if (axes.size() != ones.size() || listed(4, ones) != ones) return {};
  for (Index i = 0; i < std::ssize(axes); ++i) {
    Value* start = size_in(b, starts, i);
    Value* end = size_in(b, ends, i);
    if (start->constant && end->constant) {
      if (integer_scalar(start->constant) == 0 && integer_scalar(end->constant) >= max_elements)
        continue;
      if (!x.axes[axes[i]]) {
        x.base = onnx::call(b, "Slice",
                            {x.base, b.reshape(start, {1}), b.reshape(end, {1}),
                             b.reshape(whole_number(b, axes[i]), {1})});
        continue;
      }
    }
    Value* length = x.length(b, axes[i]);
    start = clamped(b, from_front(b, start, length), whole_number(b, 0), length);
    end = clamped(b, from_front(b, end, length), start, length);
    x.shift(b, axes[i], start, b.minus(end, start), false);
  }
  return x.base->size() > 0 ? Twins{x.twin(b)} : Twins();
}

Twins elastic_gather(const Call& call, Elastic x) {
  Builder& b = call.b;
  if (call.input(1).data == nullptr || call.input(1).data->size() == 0) return {};
  Value* indices = b.cast(call.input(1).data, DType::i64);
  const Index axis = normalize_axis(call.attribute("axis", 0), x.base->rank());
  if (x.axes[axis]) {
    Value* length = x.length(b, axis);
    Value* at = from_front(b, b.reshape(indices, {indices->size()}), length);
    Value* is_outside = b.exact_binary(BinaryKind::max, is_negative(b, at),
                                       b.compare(BinaryKind::less_or_equal, length, at));
    x.refuse_if(b,
                b.cast(b.reshape(b.along(b.cast(is_outside, DType::f32), AxisFunction::max, 0), {}),
                       DType::boolean));
    x.settle(b, axis, at);
    x.base = b.split_axis(x.base, axis, indices->shape());
  } else {
    x.base = onnx::call(b, "Gather", {x.base, indices}, {{"axis", axis}});
  }
  x.axes.insert(x.axes.erase(x.axes.begin() + axis), indices->rank(), std::nullopt);
  return {x.twin(b)};
}

/// Squeeze and Unsqueeze.
Twins elastic_ones(const Call& call, Elastic x) {
  const bool adds = call.node.is_one_of("Unsqueeze");
  Shape stated = call.constant(1) ? integers(call.constant(1))
                                  : onnx::Attributes(call.node.source, 1).integers("axes");
  stated = onnx::normalize_axes(stated, x.base->rank() + (adds ? std::ssize(stated) : 0));
  if (stated.empty()) return {};
  std::ranges::sort(stated);
  if (!adds) std::ranges::reverse(stated);
  for (const Index axis : stated) {
    if (!adds && x.axes[axis]) return {};
    adds ? x.axes.emplace(x.axes.begin() + axis) : x.axes.erase(x.axes.begin() + axis);
  }
  x.base = call.on(call.b, call.data()).front();
  return {x.twin(call.b)};
}

/// Only to some of the sizes that it has, and then -1.
Twins elastic_reshape(const Call& call, Elastic x) {
  const Shape sizes = call.constant(1) ? integers(call.constant(1)) : Shape();
  if (sizes.empty() || sizes.back() != -1 || std::ssize(sizes) > x.base->rank()) return {};
  for (std::size_t axis = 0; axis + 1 < sizes.size(); ++axis) {
    if (x.axes[axis] || sizes[axis] != x.base->shape()[axis]) return {};
  }
  x.flattened_from = std::ssize(sizes) - 1;
  return {x.twin(call.b)};
}

/// One tensor, between any that are empty or all zeros. A size that one of them has fixed is that
/// of the others too.
Twins elastic_concat(const Call& call) {
  Builder& b = call.b;
  std::vector<Elastic> parts;
  for (const Twin& input : call.inputs) {
    if (input.data == nullptr || input.data->dtype() != call.input(0).data->dtype() ||
        input.data->rank() != call.input(0).data->rank() ||
        parts.emplace_back(elastic_of(input)).flattened_from) {
      return {};
    }
  }
  const Index axis = normalize_axis(call.attribute("axis", 0), parts[0].base->rank());
  const auto has_contents = [](const Elastic& part) {
    return !part.is_zero && part.base->size() > 0 && !is_filled_with(part.base, 0);
  };
  if (std::ranges::count_if(parts, has_contents) != 1) return {};
  const auto main = std::ranges::find_if(parts, has_contents);
  Elastic x = *main;

  Value* before = whole_number(b, 0);
  Value* total = nullptr;
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    if (part == main) continue;
    if (part->is_wrong != nullptr) x.refuse_if(b, part->is_wrong);
    // The last axis first: a later one is quicker to gather along while the base is small.
    for (Index other = x.base->rank() - 1; other >= 0; --other) {
      Value* size = part->length(b, other);
      if (other == axis || size == x.length(b, other)) continue;
      x.refuse_if(b, b.compare(BinaryKind::not_equal, size, x.length(b, other)));
      if (x.axes[other] && size->constant && integer_scalar(size->constant) > 0)
        x.settle(b, other, onnx::counted(b, {integer_scalar(size->constant)}));
    }
    if (!part->axes[axis] && part->base->shape()[axis] == 0) continue;
    total = b.plus(part->length(b, axis), total);
    if (part < main) before = total;
  }
  if (total != nullptr)
    x.shift(b, axis, b.minus(whole_number(b, 0), before), b.plus(total, x.length(b, axis)), true);
  if (const Tensor known = x.length(b, axis)->constant; known && x.axes[axis])
    x.settle(b, axis, onnx::counted(b, {integer_scalar(known)}));
  return {x.twin(b)};
}

}  // namespace

Twins follow_elastic(const Call& call) {
  const Node& node = call.node;
  const auto is_plain = [](const Twin& x) { return x.rows == nullptr && x.has_true_values(); };
  if (call.is_guarded || call.input(0).data == nullptr ||
      !std::ranges::all_of(call.inputs, is_plain))
    return {};
  if (node.is_one_of("Concat")) return elastic_concat(call);
  if (std::any_of(call.inputs.begin() + 1, call.inputs.end(),
                  [](const Twin& x) { return x.elastic != nullptr; }))
    return {};
  if (node.is_one_of("ConstantOfShape"))
    return call.input(0).elastic ? Twins() : elastic_zeros(call);

  const Elastic x = elastic_of(call.input(0));
  if (!is_kernel_float(x.base->dtype()) || x.base->size() == 0) return {};
  if (node.is_one_of("Identity Cast"))
    return call.on(call.b, call.data()) == Values{x.base} ? Twins{call.input(0)} : Twins();
  if (node.is_one_of("ArgMax ArgMin")) return search_elastic(call, x);
  if (x.flattened_from) return {};
  if (node.is_one_of("Resize")) return resize_elastic(call, x);
  if (node.is_one_of("Slice")) return elastic_slice(call, x);
  if (!call.input(0).elastic) return {};
  if (node.is_one_of("Gather")) return elastic_gather(call, x);
  if (node.is_one_of("Reshape")) return elastic_reshape(call, x);
  if (node.is_one_of("Shape")) return elastic_shape(call, x);
  return node.is_one_of("Squeeze Unsqueeze") ? elastic_ones(call, x) : Twins();
}

}  // namespace tercel::bounds
