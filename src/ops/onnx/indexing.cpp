// Operators that read or write at positions that another tensor gives.

#include <algorithm>

#include "base/copy_bytes.h"
#include "ops/indexed.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::onnx {
namespace {

Shape gathered_shape(Shape shape, Index axis, const Shape& indices) {
  shape.insert(shape.erase(shape.begin() + axis), indices.begin(), indices.end());
  return shape;
}

/// Indices of any shape as a list along one axis of a tensor of `rank`.
Value* listed_along(Builder& b, Value* indices, Index axis, Index rank) {
  Shape list(rank, 1);
  list[axis] = indices->size();
  return b.reshape(indices, list);
}

/// ONNX's Gather.
struct Take final : Composite {
  /// Each run of indices costs a copy. With more than this many, one lookup is cheaper.
  static constexpr std::size_t most_runs = 4;

  /// Evenly spaced positions.
  struct Run {
    Index start;
    Index count;
    Index step;
  };

  Index stated_axis;

  explicit Take(Attributes& a) : stated_axis(a.integer("axis", 0)) {}

  static std::vector<Run> runs_of(const Tensor& indices, Index length) {
    std::vector<Run> runs;
    for (const Index stated : integers(indices)) {
      const Index index = checked_index(stated, length);
      if (!runs.empty() && runs.back().count == 1) runs.back().step = index - runs.back().start;
      if (!runs.empty() && index == runs.back().start + runs.back().count * runs.back().step) {
        ++runs.back().count;
      } else {
        runs.push_back({index, 1, 0});
      }
    }
    return runs;
  }

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in[0];
    const Index axis = normalize_axis(stated_axis, x->rank());
    std::vector<Run> runs;
    if (in[1]->constant && !x->constant) runs = runs_of(in[1]->constant, x->shape()[axis]);
    if (runs.empty() || runs.size() > most_runs) {
      Value* taken = b.gather(x, listed_along(b, in[1], axis, x->rank()), axis);
      return {b.split_axis(taken, axis, in[1]->shape())};
    }
    Values parts;
    for (const auto& [start, count, step] : runs) {
      parts.push_back(b.broadcast(b.slice(x, axis, start, step == 0 ? 1 : count, step),
                                  gathered_shape(x->shape(), axis, {count})));
    }
    return {b.split_axis(b.concat(parts, axis), axis, in[1]->shape())};
  }
};

struct GatherElements final : Composite {
  Index stated_axis;

  explicit GatherElements(Attributes& a) : stated_axis(a.integer("axis", 0)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    Value* x = in[0];
    Value* indices = in.ranked(1, x->rank(), x->rank());
    const Index axis = normalize_axis(stated_axis, x->rank());
    for (Index other = 0; other < x->rank(); ++other) {
      if (other != axis) x = b.slice(x, other, 0, indices->shape()[other]);
    }
    return {b.gather(x, indices, axis)};
  }
};

/// For GatherND and ScatterND: the shape of what the indices pick.
Shape picked_shape(const Shape& data, const Shape& indices, Index batch_axes) {
  if (batch_axes < 0 || batch_axes >= std::ssize(indices) ||
      batch_axes + indices.back() > std::ssize(data) ||
      !std::equal(indices.begin(), indices.begin() + batch_axes, data.begin())) {
    fail("indices of {} do not fit data of {}", to_string(indices), to_string(data));
  }
  Shape shape(indices.begin(), indices.end() - 1);
  shape.insert(shape.end(), data.begin() + batch_axes + indices.back(), data.end());
  return shape;
}

/// For the same two: each tuple of `indices` as one index into the axes of `data` from `first` on
/// that it covers, merged.
Value* merge_tuples(Builder& b, Value* indices, const Shape& data, Index first) {
  const Index depth = indices->shape().back();
  if (depth == 1) return indices;
  const Index tuples = size_between(indices->shape(), 0, indices->rank() - 1);
  Value* merged = depth == 0 ? b.filled(0, DType::i64, {tuples}) : nullptr;
  for (Index i = 0; i < depth; ++i) {
    // Looking its offset up both checks a coordinate and counts a negative one from the end.
    Value* stride =
        b.filled(static_cast<double>(size_between(data, first + i + 1, first + depth)), DType::i64);
    Value* offsets = b.times(counted(b, {data[first + i]}), stride);
    merged = b.plus(b.gather(offsets, b.reshape(b.slice(indices, -1, i, 1), {tuples}), 0), merged);
  }
  return merged;
}

struct GatherND final : Composite {
  Index batch_axes;

  explicit GatherND(Attributes& a) : batch_axes(a.integer("batch_dims", 0)) {}

  Values expand(Builder& b, const Inputs& in) const override {
    const Shape shape = picked_shape(in[0]->shape(), in[1]->shape(), batch_axes);
    Value* x = b.merge_axes(in[0], batch_axes, batch_axes + in[1]->shape().back());
    Shape lists(shape.begin(), shape.begin() + batch_axes);
    lists.push_back(size_between(in[1]->shape(), batch_axes, in[1]->rank() - 1));
    lists.resize(x->rank(), 1);
    Value* indices = b.reshape(merge_tuples(b, in[1], in[0]->shape(), batch_axes), lists);
    return {b.reshape(b.gather(x, indices, batch_axes), shape)};
  }
};

/// What Scatter, ScatterElements and ScatterND share.
struct Scattering : Composite {
  std::string_view reduction;

  explicit Scattering(Attributes& a)
      : reduction(a.choice("reduction", {"none", "add", "mul", "min", "max", "mean"})) {}

  Value* scatter(Builder& b, Value* x, Value* indices, Value* updates, Index axis) const {
    indices = b.broadcast(b.cast(indices, DType::i64), updates->shape());
    const auto with = [&](std::optional<BinaryKind> combine, Value* data, Value* changes) {
      return b.add(Scatter(axis, combine), {data, indices, changes});
    };
    if (reduction == "none") return with(std::nullopt, x, updates);
    if (reduction == "add") return with(BinaryKind::add, x, updates);
    if (reduction == "mul") return with(BinaryKind::multiply, x, updates);
    if (reduction != "mean")
      return with(reduction == "min" ? BinaryKind::min : BinaryKind::max, x, updates);

    // The element that was there counts too. Integers round down.
    const DType wide = is_float(x->dtype()) ? x->dtype() : DType::i64;
    Value* sums = with(BinaryKind::add, b.cast(x, wide), b.cast(updates, wide));
    Value* counts =
        with(BinaryKind::add, b.filled(1, wide, x->shape()), b.filled(1, wide, updates->shape()));
    if (!is_float(wide)) sums = b.minus(sums, b.exact_binary(BinaryKind::modulo, sums, counts));
    return b.cast(b.over(sums, counts), x->dtype());
  }
};

struct ScatterElements final : Scattering {
  Index stated_axis;

  explicit ScatterElements(Attributes& a) : Scattering(a), stated_axis(a.integer("axis", 0)) {}

  /// Where the indices cover only the start of another axis, the rest is set aside.
  Value* scatter_within(Builder& b, Value* x, const Inputs& in, Index axis) const {
    for (Index other = 0; other < x->rank(); ++other) {
      const Index covered = in[1]->shape()[other];
      if (other == axis || covered == x->shape()[other]) continue;
      Value* changed = scatter_within(b, b.slice(x, other, 0, covered), in, axis);
      return b.concat({changed, b.slice(x, other, covered, x->shape()[other] - covered)}, other);
    }
    return scatter(b, x, in[1], in[2], axis);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const Index rank = in[0]->rank();
    if (in.ranked(1, rank, rank)->shape() != in[2]->shape())
      fail("its indices and updates differ in shape");
    return {scatter_within(b, in[0], in, normalize_axis(stated_axis, rank))};
  }
};

struct ScatterND final : Scattering {
  using Scattering::Scattering;

  Values expand(Builder& b, const Inputs& in) const override {
    const Shape picked = picked_shape(in[0]->shape(), in[1]->shape(), 0);
    if (picked != in[2]->shape()) {
      fail("its updates must be {}, but are {}", to_string(picked), to_string(in[2]->shape()));
    }
    Value* x = b.merge_axes(in[0], 0, in[1]->shape().back());
    Value* updates = b.merge_axes(in[2], 0, in[1]->rank() - 1);
    Value* indices = listed_along(b, merge_tuples(b, in[1], in[0]->shape(), 0), 0, x->rank());
    if (!indices->constant || reduction != "none") {
      return {b.reshape(scatter(b, x, indices, updates, 0), in[0]->shape())};
    }

    // PyTorch writes `x[..., :2] = y` so. Where each row comes from is known, and can be gathered.
    const Index rows = x->shape()[0];
    std::vector<Index> sources = first_indices(rows);
    Index update = rows;
    for (const Index index : integers(indices->constant))
      sources[checked_index(index, rows)] = update++;
    Value* table = b.constant(Tensor::from({rows}, sources));
    return {b.reshape(call(b, "Gather", {b.concat({x, updates}, 0), table}), in[0]->shape())};
  }
};

/// Writes `update` into a cache along one axis, from a position of its own for each batch entry.
struct TensorScatter final : Operator {
  Index axis;
  bool circular;

  explicit TensorScatter(Attributes& a)
      : axis(a.integer("axis", -2)),
        circular(a.choice("mode", {"linear", "circular"}) != "linear") {}

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    Shape update = inputs.shape(0);
    const Index along = normalize_axis(axis, std::ssize(update));
    if (along == 0) fail("'axis' cannot be the batch");
    expect_rank(inputs, 1, std::ssize(update));
    update[along] = std::min(update[along], inputs.shape(1)[along]);
    expect_shape(inputs, 1, update);
    expect_same_dtype(inputs, 1);
    expect_shape(inputs, 2, {update[0]});
    return TensorTypes{inputs.type(0)};
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const Lines cache(inputs.shape(0), axis);
    const Index batch = inputs.shape(0)[0];
    const Index count = Lines(inputs.shape(1), axis).length;
    const Index width = cache.inner * size_of(inputs.dtype(0));
    const Shape starts = inputs.has(2) ? integers(inputs.value(2)) : Shape(batch, 0);
    std::byte* to = outputs[0].mutable_bytes().data();
    copy_bytes(inputs.value(0).bytes(), to);
    for (Index row = 0; row < cache.outer * count; ++row) {
      const Index start = starts[row / count / (cache.outer / batch)];
      const Index at = circular ? (start % cache.length + row % count) % cache.length
                                : checked_index(start, cache.length) + row % count;
      std::copy_n(inputs.value(1).bytes().data() + row * width, width,
                  to + (row / count * cache.length + checked_index(at, cache.length)) * width);
    }
  }
};

struct ReverseSequence final : Operator {
  Index batch_axis;
  Index time_axis;

  explicit ReverseSequence(Attributes& a)
      : batch_axis(a.integer("batch_axis", 1)), time_axis(a.integer("time_axis", 0)) {
    if (std::min(batch_axis, time_axis) != 0 || std::max(batch_axis, time_axis) != 1) {
      fail("'batch_axis' and 'time_axis' must be 0 and 1");
    }
  }

  std::optional<TensorTypes> infer(const Operands& inputs) const override {
    expect_rank_from(inputs, 0, 2);
    expect_shape(inputs, 1, {inputs.shape(0)[batch_axis]});
    return TensorTypes{inputs.type(0)};
  }

  void evaluate(const Operands& inputs, std::vector<Tensor>& outputs) const override {
    const Layout layout = Layout::row_major(inputs.shape(0));
    const Shape lengths = integers(inputs.value(1));
    std::vector<Index> positions = first_indices(outputs[0].size());
    for (Index& position : positions) {
      const auto along = [&](Index axis) {
        return position / layout.strides[axis] % layout.shape[axis];
      };
      const Index time = along(time_axis);
      const Index length = lengths[along(batch_axis)];
      if (time >= length) continue;
      const Index mirrored = checked_index(length - 1 - time, layout.shape[time_axis]);
      position += (mirrored - time) * layout.strides[time_axis];
    }
    outputs[0] = pick(inputs.value(0), positions, layout.shape);
  }
};

struct OneHot final : Composite {
  static constexpr Index deepest = 1 << 24;

  Index stated_axis;
  bool wraps;  ///< Before opset 11, a negative index is just out of range.

  explicit OneHot(Attributes& a) : stated_axis(a.integer("axis", -1)), wraps(a.opset() >= 11) {
    takes_argument(1);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    if (in[2]->shape() != Shape{2}) fail("it needs two values, for off and on");
    const Index depth = in.integer(1);
    if (depth < 0 || depth > deepest) fail("a depth of {} is past the limit of {}", depth, deepest);
    Shape shape = in[0]->shape();
    const Index axis = normalize_axis(stated_axis, in[0]->rank() + 1);
    shape.insert(shape.begin() + axis, 1);
    Value* indices = b.reshape(b.cast(in[0], DType::i64), shape);
    Shape along(std::ssize(shape) - axis, 1);
    along[0] = depth;
    Value* places = counted(b, along);
    Value* is_hot = b.compare(BinaryKind::equal, indices, places);
    if (wraps) {
      Value* from_end = b.minus(places, b.filled(static_cast<double>(depth), DType::i64));
      is_hot =
          b.exact_binary(BinaryKind::max, is_hot, b.compare(BinaryKind::equal, indices, from_end));
    }
    return {b.choose(is_hot, b.slice(in[2], 0, 1, 1), b.slice(in[2], 0, 0, 1))};
  }
};

struct Compress final : Composite {
  std::optional<Index> axis;

  explicit Compress(Attributes& a) {
    if (a.has("axis")) axis = a.integer("axis");
    takes_argument(1);
  }

  Values expand(Builder& b, const Inputs& in) const override {
    const std::vector<Index> condition = integers(in[1]->constant);
    std::vector<Index> kept = first_indices(std::ssize(condition));
    std::erase_if(kept, [&](Index i) { return condition[i] == 0; });
    Value* x = axis ? in[0] : b.reshape(in[0], {in[0]->size()});
    Value* indices = b.constant(Tensor::from({std::ssize(kept)}, kept));
    return {call(b, "Gather", {x, indices}, {{"axis", axis.value_or(0)}})};
  }
};

}  // namespace

Definitions indexing_operators() {
  return {
      {"Compress", bind<Compress>, "with a constant condition"},
      {"Gather", bind<Take>, always},
      {"GatherElements", bind<GatherElements>, always},
      {"GatherND", bind<GatherND>, always},
      {"OneHot", bind<OneHot>, always},
      {"ReverseSequence", bind<ReverseSequence>},
      {"Scatter", bind<ScatterElements>, always},
      {"ScatterElements", bind<ScatterElements>, always},
      {"ScatterND", bind<ScatterND>, always},
      {"TensorScatter", bind<TensorScatter>},
  };
}

}  // namespace tercel::onnx
