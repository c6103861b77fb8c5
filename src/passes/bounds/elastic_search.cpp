// The peak of a heat map that is resized to its box: a loop computes it tile by tile, and carries
// the best so far.

#include <algorithm>
#include <cmath>

#include "ops/onnx/composite.h"
#include "ops/reference.h"
#include "passes/bounds/bodies.h"
#include "passes/bounds/elastic.h"

namespace tercel::bounds {
namespace {

constexpr Index tile_side = 128;

/// Both end in an axis of candidates.
struct Peaks {
  Value* values;
  Value* positions;
};

/// Of equals the one that comes first in the lists.
Peaks best_of(Builder& b, const Peaks& all) {
  Value* best = b.top_k(all.values, -1, 1);
  return {b.gather(all.values, best, -1), b.gather(all.positions, best, -1)};
}

/// Of equals the one at the earlier position.
Peaks better_of(Builder& b, const Peaks& one, const Peaks& other) {
  Value* positions = b.concat({one.positions, other.positions}, -1);
  Value* first = b.cast(b.compare(BinaryKind::less, other.positions, one.positions), DType::i64);
  Value* order = b.concat({first, b.minus(whole_number(b, 1), first)}, -1);
  return best_of(b, {b.gather(b.concat({one.values, other.values}, -1), order, -1),
                     b.gather(positions, order, -1)});
}

/// One tile of the axes from `first` on. Past the end of an axis, it repeats the last position.
Peaks tile_at(Builder& b, Elastic x, Index first, Value* number, const Values& tiles) {
  const Index rank = x.base->rank();
  Value* positions = nullptr;
  Value* stride = nullptr;
  for (Index axis = rank - 1; axis >= first; --axis) {
    Value* length = x.length(b, axis);
    Value* own = b.exact_binary(BinaryKind::remainder, number, tiles[axis - first]);
    number = b.over(number, tiles[axis - first]);
    Value* at = b.plus(onnx::counted(b, {tile_side}), b.times(own, whole_number(b, tile_side)));
    at = b.binary(BinaryKind::min, at, b.minus(length, whole_number(b, 1)));
    x.settle(b, axis, at);
    positions = b.plus(b.spread(b.times(at, stride), axis, rank), positions);
    stride = b.times(length, stride);
  }
  Shape list(first + 1, 1);
  list.back() = positions->size();
  return {b.merge_axes(x.base, first, rank), b.reshape(positions, list)};
}

}  // namespace

Twins search_elastic(const Call& call, const Elastic& x) {
  const Index first = x.flattened_from.value_or(x.base->rank() - 1);
  const auto is_elastic = [](const std::optional<ElasticAxis>& axis) { return axis.has_value(); };
  if (normalize_axis(call.attribute("axis", 0), first + 1) != first || x.base->rank() - first > 2 ||
      call.attribute("select_last_index", 0) != 0 ||
      std::any_of(x.axes.begin(), x.axes.begin() + first, is_elastic) ||
      size_between(x.base->shape(), 0, first) > largest_twin / (tile_side * tile_side)) {
    return {};
  }
  Builder& b = call.b;
  Elastic searched = x;
  searched.base = b.affine(b.cast(x.base, DType::f32), call.node.is_one_of("ArgMin") ? -1 : 1);
  Values tiles;
  Value* trips = nullptr;
  for (Index axis = first; axis < x.base->rank(); ++axis) {
    Value* length = x.length(b, axis);
    searched.refuse_if(b, b.compare(BinaryKind::less, length, whole_number(b, 1)));
    tiles.push_back(
        b.over(b.plus(length, whole_number(b, tile_side - 1)), whole_number(b, tile_side)));
    trips = b.times(tiles.back(), trips);
  }
  trips = b.plus(trips, searched.checked_zero(b, DType::i64));

  Graph& graph = call.site.graph;
  Shape shape(x.base->shape().begin(), x.base->shape().begin() + first);
  shape.push_back(1);
  const Peaks none{b.filled(-HUGE_VAL, DType::f32, shape), b.filled(0, DType::i64, shape)};
  Value* trip = graph.add_value("trip", TensorType{DType::i64, {}});
  const Peaks so_far{graph.add_value("peaks", none.values->type),
                     graph.add_value("positions", none.positions->type)};
  const Peaks best = better_of(b, so_far, best_of(b, tile_at(b, searched, first, trip, tiles)));
  Value* going = b.filled(1, DType::boolean);
  Value* found = add_control(
      call.site, b,
      outline(graph, {trip, so_far.values, so_far.positions}, {going, best.values, best.positions}),
      {trips, going, none.values, none.positions})[1];
  return {{call.attribute("keepdims", 1) != 0 ? found : b.split_axis(found, first, {})}};
}

}  // namespace tercel::bounds
