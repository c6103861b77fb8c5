#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/onnx/attributes.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"
#include "ops/select_boxes.h"
#include "passes/bounds/twin.h"

namespace tercel::bounds {
namespace {

/// The one number in a constant input, `fallback` if it is left out or empty, and else nothing.
std::optional<double> setting(const Call& call, std::size_t input, double fallback) {
  if (call.input(input).data == nullptr || call.input(input).data->size() == 0) return fallback;
  const Tensor constant = call.constant(input);
  return constant && constant.size() == 1 ? std::optional(real_scalar(constant)) : std::nullopt;
}

/// Whether all that is read of a suppression's result is the boxes' numbers.
bool gives_only_numbers(const Value& selected) {
  return !selected.is_output() && std::ranges::all_of(selected.readers, [&](const Node* reader) {
    const auto is = [&](std::size_t input, Index number) {
      const Value* given = reader->input(input);
      return given != nullptr && given->constant && integers(given->constant) == Shape{number};
    };
    if (reader->is_one_of("Slice"))
      return is(1, 2) && is(3, 1) && (reader->input(4) == nullptr || is(4, 1));
    return reader->is_one_of("Gather") &&
           onnx::Attributes(reader->source, 1).integer("axis", 0) == 1 && is(1, 2);
  });
}

/// [..., 4] with the lesser corner first, as ONNX's suppression reads them.
Value* ordered_corners(Builder& b, Value* boxes, bool centred) {
  Value* first = b.slice(boxes, -1, 0, 2);
  Value* second = b.slice(boxes, -1, 2, 2);
  if (centred) {
    Value* half = b.affine(second, 0.5F);
    second = b.plus(first, half);
    first = b.minus(first, half);
  }
  return b.concat(
      {b.binary(BinaryKind::min, first, second), b.binary(BinaryKind::max, first, second)}, -1);
}

/// Indices into `data` along an axis, such that no spare row's is outside and each real row's is
/// outside only if it was. Null if they cannot be told.
Value* safe_indices(const Call& call, const Twin& data, const Twin& indices) {
  if (data.rows != nullptr && indices.into == data.rows) return indices.data;
  if (!indices.has_true_values() || call.is_guarded) return nullptr;
  Builder& b = call.b;
  if (data.rows == nullptr) return with_spare_rows(b, indices, 0);
  if (!data.rows->lead) return nullptr;
  return with_spare_rows(b, indices.with(call.sets.checked(b, data.rows, indices.data)), 0);
}

Twins gather_along(const Call& call, const Twin& data, const Twin& indices, Index axis) {
  if (data.rows != nullptr && data.axis != axis) return {};
  Twin result{.rows = indices.rows, .axis = axis + indices.axis, .into = data.into};
  const bool in_same_rows = indices.into == data.rows;
  if (in_same_rows && indices.holds_own_rows && indices.data->rank() == 1 &&
      data.data->shape()[axis] == indices.rows->bound()) {
    result.data = data.data;
    result.holds_own_rows = data.holds_own_rows;
  } else if (in_same_rows && data.holds_own_rows && data.data->rank() == 1) {
    result.data = call.b.cast(indices.data, data.data->dtype());
  } else if (Value* safe = safe_indices(call, data, indices)) {
    result.data = onnx::call(call.b, "Gather", {data.data, safe}, {{"axis", axis}});
  }
  return result.data != nullptr ? Twins{result} : Twins();
}

/// Whether `some` are as many as `all`, up to their bound.
bool are_first_of(const Call& call, const Rows* some, const Rows* all) {
  return some->first_of != nullptr &&
         (some->first_of == all || call.sets.leading(call.b, some->first_of) == all);
}

/// A ScatterND of whole rows into a fixed tensor. The spare ones go to a row that is added for
/// them.
Twins scatter_anywhere(const Call& call) {
  const Twin& indices = call.input(1);
  const Twin& updates = call.input(2);
  Value* data = call.input(0).data;
  if (call.input(0).rows != nullptr || call.is_guarded ||
      !std::ranges::all_of(call.inputs, &Twin::has_true_values))
    return {};
  Builder& b = call.b;
  const Index length = data->shape()[0];
  Value* checked =
      onnx::call(b, "Gather", {onnx::counted(b, {length}), with_spare_rows(b, indices, 0)});
  Value* places = with_spare_rows(b, indices.with(checked), static_cast<double>(length));
  Value* longer = b.concat({data, b.slice(data, 0, 0, 1)}, 0);
  return {{b.slice(call.on(b, {longer, places, updates.data}).front(), 0, 0, length)}};
}

}  // namespace

Twins bound_non_zero(const Call& call) {
  const Twin& flags = call.input(0);
  const Shape& shape = flags.data->shape();
  // Coordinates are true only among leading rows. A list's can also be told as positions.
  const bool is_list = shape.size() == 1;
  if (flags.data->size() < 2 || !flags.has_true_values() ||
      (flags.rows != nullptr && !is_list && !flags.rows->lead))
    return {};
  Builder& b = call.b;
  const Rows* among = flags.rows;
  if (among != nullptr) {
    among = call.sets.repeated(b, among, size_between(shape, flags.axis + 1, std::ssize(shape)),
                               size_between(shape, 0, flags.axis));
  }
  Twin found = own_rows(b, call.sets.where(b, among, flags.data));
  Values coordinates;
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    const auto number = [&](Index value) { return b.constant(Tensor::from<Index>({}, {value})); };
    Value* along = b.reshape(found.data, {1, found.data->size()});
    if (axis + 1 < std::ssize(shape))
      along = b.exact_binary(BinaryKind::divide, along,
                             number(size_between(shape, axis + 1, std::ssize(shape))));
    if (axis > 0) along = b.exact_binary(BinaryKind::remainder, along, number(shape[axis]));
    coordinates.push_back(along);
  }
  return {{b.concat(coordinates, 0), found.rows, 1, is_list ? flags.rows : nullptr, is_list}};
}

/// With a flag for each position of an axis.
Twins bound_compress(const Call& call) {
  const Twin& x = call.input(0);
  const Twin& flags = call.input(1);
  if (x.data->rank() != 1 && !call.node.source.attributes.contains("axis")) return {};
  const Index axis = normalize_axis(call.attribute("axis", 0), x.data->rank());
  if (flags.data->constant || flags.rows != x.rows || (x.rows != nullptr && x.axis != axis) ||
      flags.data->shape() != Shape{x.data->shape()[axis]} || flags.data->size() < 2) {
    return {};
  }
  return {{x.data, call.sets.where(call.b, x.rows, flags.data), axis, x.into}};
}

/// Each image and class is a list of its own for SelectBoxes.
Twins bound_suppression(const Call& call) {
  constexpr Index most_selected = 1 << 16;
  const Twin& boxes = call.input(0);
  const Twin& scores = call.input(1);
  const auto most = setting(call, 2, 0);
  const auto overlap = setting(call, 3, 0);
  const auto least = setting(call, 4, NAN);
  call.node.op->infer(Node{.inputs = call.data()}.operands());  // Checks their shapes.
  if (!most || !overlap || !least || boxes.rows != scores.rows || scores.data->size() == 0 ||
      !is_kernel_float(scores.data->dtype()))
    return {};
  const Rows* into = gives_only_numbers(*call.node.output()) ? boxes.rows : nullptr;
  if (boxes.rows != nullptr &&
      (boxes.axis != 1 || scores.axis != 2 || (into == nullptr && !boxes.rows->lead)))
    return {};
  const auto [images, classes, count] = Lines(scores.data->shape(), 1);
  const Index lists = images * classes;
  const auto each = static_cast<Index>(std::clamp<double>(
      *most, 0, static_cast<double>(lists == 1 ? std::min(count, call.rows_needed) : count)));
  if (lists * each < 2 || lists * each > most_selected) return {};

  SelectBoxes selection(
      {.iou_threshold = static_cast<float>(*overlap), .max_boxes = static_cast<int>(each)});
  selection.rule.score_threshold =
      std::isnan(*least) ? -HUGE_VALF : std::nextafter(static_cast<float>(*least), HUGE_VALF);
  selection.gives_origins = true;
  Builder& b = call.b;
  Value* corners = ordered_corners(b, b.cast(boxes.data, DType::f32),
                                   call.attribute("center_point_box", 0) != 0);
  corners = b.broadcast(b.reshape(corners, {images, 1, count, 4}), {images, classes, count, 4});
  Value* ranked = scores.rows != nullptr ? with_spare_rows(b, scores, NAN) : scores.data;
  const Values selected =
      b.add_node(std::make_shared<SelectBoxes>(selection),
                 {b.reshape(corners, {lists, count, 1, 4}), b.reshape(ranked, {lists, count, 1})});

  Value* are_real = b.compare(BinaryKind::less, onnx::counted(b, {each}),
                              b.cast(selected[SelectBoxes::counts_output], DType::i64));
  const Rows* rows =
      call.sets.add({b.merge_axes(are_real, 0, 2), lists == 1, each < count || count <= few_rows});
  const auto column = [&](Value* numbers) {
    return b.reshape(b.broadcast(numbers, {images, classes, each}), {lists * each, 1});
  };
  Value* origins =
      b.reshape(b.cast(selected[SelectBoxes::origins_output], DType::i64), {images, classes, each});
  return {{b.concat({column(onnx::counted(b, {images, 1, 1})),
                     column(onnx::counted(b, {classes, 1})), column(origins)},
                    1),
           rows, 0, into}};
}

/// Along the rows, for a k that is the lesser of their count and a number.
Twins bound_top_k(const Call& call) {
  const Twin& x = call.input(0);
  if (x.rows == nullptr) return {};
  if (normalize_axis(call.attribute("axis", -1), x.data->rank()) != x.axis) return carry_rows(call);
  const Tensor& k = call.input(1).symbols;
  const Rows* rows = k && k.size() == 1 ? call.sets.named_by(integer_scalar(k)) : nullptr;
  if (rows == x.rows) rows = call.sets.first(call.b, rows, rows->bound());
  if (rows == nullptr || !are_first_of(call, rows, x.rows) || !is_kernel_float(x.data->dtype()))
    return {};

  // Real rows must come ahead of spare ones, whatever they hold.
  Builder& b = call.b;
  Value* keys = b.affine(b.cast(x.data, DType::f32), call.attribute("largest", 1) != 0 ? 1 : -1);
  keys = b.unary(keys, {UnaryKind::clip, std::numeric_limits<float>::lowest(), HUGE_VALF});
  Value* best = b.top_k(with_spare_rows(b, x.with(keys), -HUGE_VAL), x.axis, rows->bound());
  return {{b.gather(x.data, best, x.axis), rows, x.axis}, {best, rows, x.axis, x.rows}};
}

/// The first so many rows.
Twins bound_slice(const Call& call) {
  const Twin& x = call.input(0);
  if (Twins twins = carry_rows(call); !twins.empty() || x.rows == nullptr) return twins;
  const auto axis = setting(call, 3, 0);
  if (call.input(2).data == nullptr || setting(call, 1, NAN) != 0 || setting(call, 4, 1) != 1 ||
      !axis || normalize_axis(static_cast<Index>(*axis), x.data->rank()) != x.axis) {
    return {};
  }
  if (const Tensor& end = call.input(2).symbols) {
    const Rows* rows = call.sets.named_by(integer_scalar(end));
    if (rows == x.rows) return {x};
    if (!are_first_of(call, rows, x.rows)) return {};
    Twin first = first_rows(call.b, call.sets, x, rows->bound());
    first.rows = rows;
    return {first};
  }
  const double end = setting(call, 2, 0).value_or(0);
  if (end < 2) return {};
  const auto most = static_cast<Index>(std::min(end, static_cast<double>(x.rows->bound())));
  return {first_rows(call.b, call.sets, x, most)};
}

/// Gather, and the GatherND to which indexing by a mask is exported.
Twins bound_gather(const Call& call) {
  const Twin& data = call.input(0);
  Twin indices = call.input(1);
  if (indices.rows == nullptr) {
    if (data.rows == nullptr || !call.node.is_one_of("Gather") ||
        normalize_axis(call.attribute("axis", 0), data.data->rank()) != data.axis) {
      return carry_rows(call);
    }
    Value* safe = data.has_true_values() ? safe_indices(call, data, indices) : nullptr;
    return safe != nullptr ? Twins{{call.on(call.b, {data.data, safe}).front()}} : Twins();
  }
  if (data.data->size() == 0) return {};
  if (call.node.is_one_of("Gather"))
    return gather_along(call, data, indices,
                        normalize_axis(call.attribute("axis", 0), data.data->rank()));
  if (call.attribute("batch_dims", 0) != 0 || indices.axis == indices.data->rank() - 1) return {};
  if (indices.data->shape().back() == 1) {
    indices.data = call.b.split_axis(indices.data, indices.data->rank() - 1, {});
    return gather_along(call, data, indices, 0);
  }
  // Only the first coordinate can be among rows.
  if (!data.has_true_values() || !indices.has_true_values() || call.is_guarded ||
      (data.rows != nullptr && data.axis != 0))
    return {};
  Builder& b = call.b;
  Twin first = indices;
  first.data = b.slice(indices.data, -1, 0, 1);
  Value* row = safe_indices(call, data, first);
  if (row == nullptr) return {};
  Value* others = with_spare_rows(
      b, indices.with(b.slice(indices.data, -1, 1, indices.data->shape().back() - 1)), 0);
  return {indices.with(
      call.on(b, {data.data, b.concat({b.cast(row, others->dtype()), others}, -1)}).front())};
}

/// Puts some rows back where they were taken from.
Twins bound_scatter(const Call& call) {
  const Twin& data = call.input(0);
  const Twin& indices = call.input(1);
  const Twin& updates = call.input(2);
  onnx::Attributes attributes(call.node.source, 1);
  const bool replaces = !attributes.has("reduction") || attributes.string("reduction") == "none";
  const Index axis = normalize_axis(call.attribute("axis", 0), data.data->rank());
  if (indices.rows == nullptr || updates.rows != indices.rows || indices.axis != axis ||
      updates.axis != axis)
    return {};
  const bool of_whole_rows = call.node.is_one_of("ScatterND");
  if (indices.data->shape() !=
      (of_whole_rows ? Shape{indices.rows->bound(), 1} : updates.data->shape()))
    return {};
  if (!replaces || !indices.holds_own_rows || indices.into != data.rows ||
      (data.rows != nullptr && data.axis != axis) || data.data->type != updates.data->type ||
      !data.has_true_values() || !updates.has_true_values()) {
    return of_whole_rows ? scatter_anywhere(call) : Twins();
  }
  Value* is_updated = call.b.spread(updates.rows->are_real, axis, data.data->rank());
  if (call.site.zeroed[updates.data] != updates.rows)
    return {data.with(call.b.choose(is_updated, updates.data, data.data))};
  Value* kept = call.b.exact_binary(BinaryKind::keep_unless, data.data, is_updated);
  return {data.with(call.b.plus(kept, updates.data))};
}

Twins bound_concat(const Call& call) {
  const auto first = std::ranges::find_if(call.inputs, &Twin::rows);
  if (first == call.inputs.end()) return {};
  const Index axis = normalize_axis(call.attribute("axis", 0), first->data->rank());
  if (call.inputs.size() == 1) return call.inputs;
  if (axis != first->axis) return carry_rows(call);
  const auto fits = [&](const Twin& x) {
    return x.data != nullptr && x.has_true_values() && (x.rows == nullptr || x.axis == axis);
  };
  if (!std::ranges::all_of(call.inputs, fits)) return {};
  const Twin all{call.b.concat(call.data(), axis), call.sets.joined(call.b, call.inputs, axis),
                 axis};
  // TensorFlow fills a list up to a fixed length so.
  const Rows* rest = call.inputs.back().rows;
  const Rows* list = call.input(0).rows;
  if (call.inputs.size() != 2 || rest == nullptr || rest->rest_of == nullptr || list == nullptr ||
      call.sets.leading(call.b, rest->rest_of) != call.sets.leading(call.b, list)) {
    return {all};
  }
  return {{first_rows(call.b, call.sets, all, rest->bound()).data}};
}

/// ReduceMax, ReduceMin and ReduceSum, within each row or of everything.
Twins bound_reduction(const Call& call) {
  const Twin& x = call.input(0);
  if (Twins twins = carry_rows(call); !twins.empty() || x.rows == nullptr) return twins;
  if (!is_float(x.data->dtype()) || call.input(1).rows != nullptr) return {};
  const double neutral = call.node.is_one_of("ReduceSum")   ? 0
                         : call.node.is_one_of("ReduceMin") ? HUGE_VAL
                                                            : -HUGE_VAL;
  Values inputs = call.data();
  inputs[0] = with_spare_rows(call.b, x, neutral);
  const Values results = call.on(call.b, inputs);
  return !results.empty() && results[0]->size() == 1 ? Twins{{results[0]}} : Twins();
}

Twins bound_roi_align(const Call& call) {
  const Twin& regions = call.input(1);
  const Twin& images = call.input(2);
  if (call.input(0).rows != nullptr || regions.rows == nullptr || images.rows != regions.rows ||
      regions.axis != 0 || !regions.rows->suit_layers() || !images.has_true_values() ||
      call.is_guarded) {
    return {};
  }
  // A region far outside the image costs nothing, and gives zeros.
  constexpr double far_away = -60'000;
  Builder& b = call.b;
  Value* pooled = call.on(b, {call.input(0).data, with_spare_rows(b, regions, far_away),
                              with_spare_rows(b, images, 0)})
                      .front();
  if (far_away * onnx::Attributes(call.node.source, 1).real("spatial_scale", 1) < -3 &&
      is_float(regions.data->dtype()))
    call.site.zeroed[pooled] = regions.rows;
  return {regions.with(pooled)};
}

}  // namespace tercel::bounds
