// Exporters read a tensor's size, pass it through small lists, and make or reshape others with it.
// Following those lists tells which tensors have the same rows.

#include <algorithm>
#include <functional>

#include "ops/exact.h"
#include "ops/onnx/attributes.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"
#include "passes/bounds/twin.h"

namespace tercel::bounds {
namespace {

/// Absent unless the input is a constant or a list of sizes.
Tensor symbols_in(const Call& call, std::size_t input) {
  return call.input(input).symbols ? call.input(input).symbols : call.constant(input);
}

/// The one count in a list of sizes.
struct CountPlace {
  const Rows* rows = nullptr;
  Index position = 0;
};

CountPlace only_count(const Call& call, std::size_t input) {
  if (!call.input(input).symbols) return {};
  const std::vector<Index> sizes = integers(call.input(input).symbols);
  const auto is_count = std::bind_front(&RowSets::is_count, &call.sets);
  if (std::ranges::count_if(sizes, is_count) != 1) return {};
  const auto found = std::ranges::find_if(sizes, is_count);
  return {call.sets.named_by(*found), found - sizes.begin()};
}

Shape bounds_in(const Call& call, std::size_t input) {
  return integers(call.sets.bounds(symbols_in(call, input)));
}

/// The call with the bounds in the place of one list of sizes.
Call at_bounds(Call call, std::size_t input) {
  call.inputs[input] = {call.b.constant(call.sets.bounds(symbols_in(call, input)))};
  return call;
}

/// A list that has no count left in it is a constant.
Twin with_symbols(const Call& call, Value* data, const Tensor& symbols) {
  const auto is_count = std::bind_front(&RowSets::is_count, &call.sets);
  if (symbols.dtype() != DType::i64 || std::ranges::none_of(integers(symbols), is_count))
    return {call.b.constant(symbols)};
  return {.data = data, .symbols = symbols};
}

/// Whether the node gives the right result for symbols, as if they were numbers.
bool takes_symbols(const Call& call) {
  const Node& node = call.node;
  if (node.is_one_of("Concat")) return true;
  if (node.is_one_of("Cast")) return call.attribute("to", 0) == 7;  // int64
  if (node.is_one_of("Where")) return !call.input(0).symbols;
  if (node.is_one_of("Equal")) {  // As `expand` looks for sizes of -1.
    const auto is_negative = [](Index size) { return size < 0; };
    return call.constant(1) && std::ranges::all_of(integers(call.constant(1)), is_negative);
  }
  return node.is_one_of("Gather Identity Reshape Slice Squeeze Transpose Unsqueeze") &&
         std::none_of(call.inputs.begin() + 1, call.inputs.end(),
                      [](const Twin& x) { return bool(x.symbols); });
}

/// Whether a Where is `a < b ? a : b`, which is how MMDeploy writes a minimum.
bool chooses_least(const Call& call) {
  const Value* condition = call.input(0).data;
  const auto* test = producer_as<IntegerArithmetic>(condition);
  if (test == nullptr ||
      (test->function != BinaryKind::less && test->function != BinaryKind::less_or_equal))
    return false;
  const auto is_same = [](const Value* a, const Value* b) {
    return a == b || (b != nullptr && a->constant && b->constant &&
                      integers(a->constant) == integers(b->constant));
  };
  return is_same(condition->producer->input(0), call.input(1).data) &&
         is_same(condition->producer->input(1), call.input(2).data);
}

/// For arithmetic on one count and one number.
std::optional<Index> computed_symbol(const Call& call, const std::vector<Tensor>& inputs) {
  std::vector<Index> both;
  for (const Tensor& input : inputs) std::ranges::copy(integers(input), std::back_inserter(both));
  std::ranges::sort(both);
  if (both.size() != 2 || call.sets.is_count(both[0])) return std::nullopt;
  const Index number = both[0];
  const Rows* rows = call.sets.named_by(both[1]);
  if (rows == nullptr) return std::nullopt;
  constexpr Index most_repeats = 1 << 10;
  if (call.node.is_one_of("Add") && number == 0) return both[1];
  if (call.node.is_one_of("Mul") && number > 0 && number <= most_repeats)
    return call.sets.symbol(call.sets.repeated(call.b, rows, number));
  if (call.node.is_one_of("Sub") && !call.input(0).symbols && number >= rows->bound() &&
      number <= largest_twin)
    return call.sets.symbol(call.sets.rest(call.b, rows, number));
  const bool takes_least = call.node.is_one_of("Min") ||
                           (call.node.is_one_of("Where") && chooses_least(call)) ||
                           (call.node.is_one_of("ReduceMin") && inputs.size() == 1);
  if (takes_least && number > 1) return call.sets.symbol(call.sets.first(call.b, rows, number));
  return std::nullopt;
}

/// `x`, which has a size of 1 there, in each of the rows.
Twin in_every_row(Builder& b, Value* x, const Rows* rows, Index axis, const Shape& shape) {
  // By way of the flags, so that it is not a constant as large as the result.
  Value* each = b.choose(b.spread(rows->are_real, axis, std::ssize(shape)), x, x);
  return {b.broadcast(each, shape), rows, axis};
}

/// For a node that reshapes, and joins the rows' axis with those before it into its first.
Twins merge_rows_with_outer_axes(const Call& call) {
  const Twin& x = call.input(0);
  const Index rounds = size_between(x.data->shape(), 0, x.axis);
  const Values results = call.on(call.b, call.data());
  const Index merged = rounds * x.rows->bound();
  if (results.empty() || results[0]->size() == 0 || results[0]->shape()[0] % merged != 0) return {};
  return {{results[0], call.sets.repeated(call.b, x.rows, results[0]->shape()[0] / merged, rounds),
           0, x.into}};
}

/// Each piece keeps all the rows, and takes those for real that fall between its ends.
Twins split_by_computed_sizes(const Call& call) {
  const Twin& x = call.input(0);
  const Twin& sizes = call.input(1);
  const Index pieces = std::ssize(call.node.outputs);
  if (call.is_guarded || sizes.data == nullptr || sizes.rows != nullptr ||
      !sizes.has_true_values() || sizes.data->shape() != Shape{pieces}) {
    return {};
  }
  Builder& b = call.b;
  Value* zero = b.filled(0, DType::i64);
  const auto running_sums = [&](Value* list) {
    return onnx::call(b, "CumSum", {b.cast(list, DType::i64), zero});
  };
  Value* ends = running_sums(sizes.data);
  Value* starts = b.minus(ends, b.cast(sizes.data, DType::i64));
  // Sizes that are negative, or do not add up, fail the run as an index that is outside.
  Value* total = b.slice(ends, 0, pieces - 1, 1);
  Value* are_valid =
      b.exact_binary(BinaryKind::min, b.compare(BinaryKind::less_or_equal, starts, ends),
                     b.compare(BinaryKind::equal, total, call.sets.count(b, x.rows)));
  Value* outside = b.filled(static_cast<double>(pieces), DType::i64);
  ends = b.gather(ends, b.choose(are_valid, onnx::counted(b, {pieces}), outside), 0);

  Value* real_so_far = running_sums(x.rows->are_real);
  Twins twins(pieces, x);
  for (Index i = 0; i < pieces; ++i) {
    Value* is_inside = b.exact_binary(
        BinaryKind::min, b.compare(BinaryKind::less, b.slice(starts, 0, i, 1), real_so_far),
        b.compare(BinaryKind::less_or_equal, real_so_far, b.slice(ends, 0, i, 1)));
    twins[i].rows = call.sets.where(b, x.rows, is_inside);
  }
  return twins;
}

}  // namespace

Twins bound_shape(const Call& call) {
  const Twin& x = call.input(0);
  if (x.rows == nullptr) return {};
  Shape sizes = x.data->shape();
  sizes[x.axis] = call.sets.symbol(x.rows);
  const auto from_front = [&](Index axis) {
    return std::clamp<Index>(axis < 0 ? axis + x.data->rank() : axis, 0, x.data->rank());
  };
  const Index start = from_front(call.attribute("start", 0));
  const Index count = std::max<Index>(from_front(call.attribute("end", x.data->rank())) - start, 0);
  sizes = {sizes.begin() + start, sizes.begin() + start + count};
  Values parts;
  for (const Index size : sizes) {
    parts.push_back(call.sets.is_count(size) ? call.sets.count(call.b, x.rows)
                                             : call.b.constant(Tensor::from<Index>({1}, {size})));
  }
  return {with_symbols(call, parts.empty() ? nullptr : call.b.concat(parts, 0),
                       Tensor::from({count}, sizes))};
}

Twins follow_sizes(const Call& call) {
  const auto has_symbols = [](const Twin& x) { return bool(x.symbols); };
  if (std::ranges::none_of(call.inputs, has_symbols)) return {};
  std::vector<Tensor> inputs;
  const bool is_minimum = call.node.is_one_of("Where") && chooses_least(call);
  for (std::size_t i = is_minimum ? 1 : 0; i < call.inputs.size(); ++i) {
    if (!inputs.emplace_back(symbols_in(call, i)) && call.input(i).data != nullptr) return {};
  }
  const Values results = call.on(call.b, call.data());
  if (results.size() != 1) return {};
  if (!is_minimum && takes_symbols(call))
    return {with_symbols(call, results[0], evaluate(*call.node.op, inputs).front())};
  const bool is_one_size = results[0]->size() == 1 && results[0]->dtype() == DType::i64 &&
                           std::ranges::all_of(inputs, [](const Tensor& x) { return bool(x); });
  const std::optional<Index> symbol = is_one_size ? computed_symbol(call, inputs) : std::nullopt;
  if (!symbol) return {};
  return {with_symbols(call, results[0], Tensor::from<Index>(results[0]->shape(), {*symbol}))};
}

Twins bound_filling(const Call& call) {
  const auto [rows, axis] = only_count(call, 0);
  if (rows == nullptr) return {};
  Value* value = call.on(call.b, {call.b.filled(1, DType::i64, {1})}).front();
  return {in_every_row(call.b, value, rows, axis, bounds_in(call, 0))};
}

Twins bound_expand(const Call& call) {
  const Twin& x = call.input(0);
  if (!symbols_in(call, 1)) return {};
  const auto [rows, position] = only_count(call, 1);
  if (rows == nullptr && (call.input(1).symbols || x.rows == nullptr)) return {};
  const Shape sizes = bounds_in(call, 1);
  const Index added = std::ssize(sizes) - x.data->rank();
  if (x.rows != nullptr) {
    const Index own = x.axis + added;
    const bool agrees =
        rows == nullptr ? own < 0 || sizes[own] == 1 : rows == x.rows && position == own;
    return agrees ? carry_rows(at_bounds(call, 1)) : Twins();
  }
  if (position >= added && x.data->shape()[position - added] != 1) return {};
  const Shape shape = broadcast_shapes(x.data->shape(), sizes);
  return {
      in_every_row(call.b, x.data, rows, position + std::ssize(shape) - std::ssize(sizes), shape)};
}

Twins bound_range(const Call& call) {
  const Rows* rows = only_count(call, 1).rows;
  const auto is = [&](std::size_t input, Index number) {
    return call.constant(input) && integer_scalar(call.constant(input)) == number;
  };
  if (rows == nullptr || !is(0, 0) || !is(2, 1)) return {};
  Twin numbers = own_rows(call.b, rows);
  numbers.into = rows;
  return {numbers};
}

Twins bound_reshape(const Call& call) {
  if (call.input(0).rows == nullptr || !symbols_in(call, 1)) return {};
  const auto [rows, position] = only_count(call, 1);
  if (rows == nullptr && call.input(1).symbols) return {};
  const Shape sizes = bounds_in(call, 1);
  Call bounded = at_bounds(call, 1);
  if (Twin& x = bounded.inputs[0];
      x.rows->repeat_of != nullptr && std::ranges::count(sizes, 0) == 0) {
    // The repeats may be about to get an axis of their own again.
    const Rows* single = x.rows->repeat_of;
    x = {call.b.split_axis(x.data, x.axis, {single->bound(), x.rows->bound() / single->bound()}),
         single, x.axis, x.into};
  }
  const Twins twins = carry_rows(bounded);
  if (twins.empty()) {
    const bool is_list =
        rows == nullptr && !sizes.empty() && sizes[0] == -1 && std::ranges::count(sizes, 0) == 0;
    return is_list ? merge_rows_with_outer_axes(call) : Twins();
  }
  const bool agrees = rows != nullptr ? rows == twins[0].rows && position == twins[0].axis
                                      : sizes[twins[0].axis] <= 0;
  return agrees ? twins : Twins();
}

Twins bound_flatten(const Call& call) {
  if (Twins twins = carry_rows(call); !twins.empty() || call.input(0).rows == nullptr) return twins;
  return merge_rows_with_outer_axes(call);
}

/// Within each row, or up to a fixed number of rows, as Ultralytics ends its suppression.
Twins bound_pad(const Call& call) {
  const Twin& x = call.input(0);
  const auto [rows, position] = only_count(call, 1);
  if (x.rows == nullptr || rows == nullptr) return carry_rows(call);
  Shape pads = bounds_in(call, 1);
  const Tensor fill = call.constant(2);
  onnx::Attributes attributes(call.node.source, 1);
  if (rows->rest_of == nullptr || call.sets.leading(call.b, rows->rest_of) != x.rows ||
      !x.has_true_values() || std::ssize(pads) != 2 * x.data->rank() ||
      position != x.data->rank() + x.axis || std::ranges::count(pads, 0) != std::ssize(pads) - 1 ||
      call.input(3).data != nullptr || (call.input(2).data != nullptr && fill.size() != 1) ||
      (attributes.has("mode") && attributes.string("mode") != "constant")) {
    return {};
  }
  Builder& b = call.b;
  Value* value = fill ? b.reshape(b.cast(call.input(2).data, x.data->dtype()), {})
                      : b.filled(0, x.data->dtype());
  Value* filled = b.choose(b.spread(x.rows->are_real, x.axis, x.data->rank()), x.data, value);
  return {{b.pad(filled, x.axis, 0, rows->bound() - x.rows->bound(), value)}};
}

/// A batch's results are split by image, also if there is just one.
Twins bound_split(const Call& call) {
  const Twin& x = call.input(0);
  if (x.rows == nullptr) return {};
  if (normalize_axis(call.attribute("axis", 0), x.data->rank()) != x.axis) return carry_rows(call);
  if (!call.input(1).symbols) return split_by_computed_sizes(call);
  return only_count(call, 1).rows == x.rows && call.input(1).symbols.size() == 1 ? Twins{x}
                                                                                 : Twins();
}

}  // namespace tercel::bounds
