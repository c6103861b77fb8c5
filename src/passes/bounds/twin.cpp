#include "passes/bounds/twin.h"

#include <algorithm>

#include "ops/onnx/attributes.h"
#include "ops/onnx/composite.h"
#include "ops/onnx/table.h"
#include "ops/reference.h"

namespace tercel::bounds {
namespace {

constexpr Index first_symbol = Index{1} << 52;

/// Rows that have come the same way as `origin`.
Rows derived_from(const Rows* origin, Value* are_real, bool lead) {
  if (origin == nullptr) return {are_real, lead};
  return {are_real, lead, origin->are_capped};
}

}  // namespace

const Rows* RowSets::where(Builder& b, const Rows* among, Value* flags) {
  const Rows*& rows = subsets_[{among, flags}];
  if (rows != nullptr) return rows;
  Value* are_real = b.reshape(b.cast(flags, DType::boolean), {flags->size()});
  if (among != nullptr) are_real = b.exact_binary(BinaryKind::min, among->are_real, are_real);
  const bool is_all_or_none = flags->size() == 1 && among != nullptr;
  return rows = add(derived_from(among, are_real, is_all_or_none && among->lead));
}

const Rows* RowSets::first(Builder& b, const Rows* rows, Index most) {
  const Index bound = std::min(most, rows->bound());
  const Rows*& result = firsts_[{rows, bound}];
  if (result != nullptr) return result;
  Value* are_real = rows->lead
                        ? b.slice(rows->are_real, 0, 0, bound)
                        : b.compare(BinaryKind::less, onnx::counted(b, {bound}), count(b, rows));
  Rows leading = derived_from(rows, are_real, true);
  leading.are_capped = true;
  leading.first_of = rows;
  return result = add(leading);
}

const Rows* RowSets::rest(Builder& b, const Rows* rows, Index total) {
  const Rows*& result = rests_[{rows, total}];
  if (result != nullptr) return result;
  Value* are_real =
      b.compare(BinaryKind::less_or_equal, count(b, rows), b.reverse(onnx::counted(b, {total}), 0));
  return result = add({.are_real = are_real, .lead = true, .are_capped = true, .rest_of = rows});
}

const Rows* RowSets::repeated(Builder& b, const Rows* rows, Index times, Index rounds) {
  if (times == 1 && rounds == 1) return rows;
  if (const Rows* single = rows->repeat_of)
    return repeated(b, single, rows->bound() / single->bound() * times, rounds);
  const Rows*& result = repeats_[{rows, times, rounds}];
  if (result != nullptr) return result;
  Value* each = b.broadcast(b.spread(rows->are_real, 1, 3), {rounds, rows->bound(), times});
  Rows all = derived_from(rows, b.merge_axes(each, 0, 3), rows->lead && rounds == 1);
  if (rounds == 1) all.repeat_of = rows;
  return result = add(all);
}

Value* RowSets::real_first(Builder& b, const Rows* rows, Index most) {
  Value*& order = orders_[{rows, most}];
  if (order == nullptr) order = b.top_k(b.cast(rows->are_real, DType::f32), 0, most);
  return order;
}

const Rows* RowSets::joined(Builder& b, const Twins& parts, Index axis) {
  std::vector<std::pair<const Rows*, Index>> key;
  for (const Twin& part : parts) key.emplace_back(part.rows, part.data->shape()[axis]);
  const Rows*& result = joins_[key];
  if (result != nullptr) return result;
  Rows all{.are_capped = true};
  Values flags;
  for (const auto& [rows, bound] : key) {
    flags.push_back(rows != nullptr ? rows->are_real : b.filled(1, DType::boolean, {bound}));
    if (rows != nullptr) all.are_capped = all.are_capped && rows->are_capped;
  }
  all.are_real = b.concat(flags, 0);
  return result = add(all);
}

Value* RowSets::count(Builder& b, const Rows* rows) {
  Value*& count = counts_[rows];
  // Floats have the quicker sums, and count exactly as far as any bound goes.
  if (count == nullptr)
    count = b.cast(b.along(b.cast(rows->are_real, DType::f32), AxisFunction::sum, 0), DType::i64);
  return count;
}

Value* RowSets::checked(Builder& b, const Rows* rows, Value* indices) {
  Value*& result = checked_[{rows, indices}];
  if (result != nullptr) return result;
  Value* real = b.reshape(count(b, rows), {});
  Value* zero = b.filled(0, DType::i64);
  Value* stated = b.cast(indices, DType::i64);
  Value* index = b.choose(b.compare(BinaryKind::less, stated, zero), b.plus(stated, real), stated);
  Value* is_inside =
      b.exact_binary(BinaryKind::min, b.compare(BinaryKind::less_or_equal, zero, index),
                     b.compare(BinaryKind::less, index, real));
  return result =
             b.choose(is_inside, index, b.filled(static_cast<double>(rows->bound()), DType::i64));
}

Index RowSets::symbol(const Rows* rows) {
  if (std::ranges::count(named_, rows) == 0) named_.push_back(rows);
  return first_symbol + (std::ranges::find(named_, rows) - named_.begin());
}

const Rows* RowSets::named_by(Index symbol) const {
  return symbol >= first_symbol && symbol < first_symbol + std::ssize(named_)
             ? named_[symbol - first_symbol]
             : nullptr;
}

Tensor RowSets::bounds(const Tensor& symbols) const {
  std::vector<Index> sizes = integers(symbols);
  for (Index& size : sizes) {
    if (const Rows* rows = named_by(size)) size = rows->bound();
  }
  return Tensor::from(symbols.shape(), sizes);
}

Value* with_spare_rows(Builder& b, const Twin& x, double fill) {
  if (x.rows == nullptr) return x.data;
  return b.choose(b.spread(x.rows->are_real, x.axis, x.data->rank()), x.data,
                  b.filled(fill, x.data->dtype()));
}

Twin own_rows(Builder& b, const Rows* rows) {
  // Not a constant, whose every broadcast would be computed and kept.
  Value* numbers = b.times(onnx::counted(b, {rows->bound()}), b.cast(rows->are_real, DType::i64));
  return {.data = numbers, .rows = rows, .holds_own_rows = true};
}

Twin first_rows(Builder& b, RowSets& sets, const Twin& x, Index most) {
  const Rows* rows = sets.first(b, x.rows, most);
  if (x.rows->lead) return {b.slice(x.data, x.axis, 0, rows->bound()), rows, x.axis, x.into};
  Value* order = sets.real_first(b, x.rows, rows->bound());
  return {onnx::call(b, "Gather", {x.data, order}, {{"axis", x.axis}}), rows, x.axis, x.into};
}

Twin with_true_values(Builder& b, RowSets& sets, Twin x) {
  if (x.has_true_values()) return x;
  Value* real_before =
      onnx::call(b, "CumSum", {b.cast(x.into->are_real, x.data->dtype()), b.filled(0, DType::i64)},
                 {{"exclusive", 1}});
  return {onnx::call(b, "Gather", {real_before, x.data}), x.rows, x.axis, sets.leading(b, x.into)};
}

Twin packed(Builder& b, RowSets& sets, Twin x) {
  if (x.symbols) {
    Shape sizes = integers(x.symbols);
    for (Index& size : sizes) {
      if (const Rows* rows = sets.named_by(size)) size = sets.symbol(sets.leading(b, rows));
    }
    x.symbols = Tensor::from(x.symbols.shape(), sizes);
  }
  x = with_true_values(b, sets, x);
  return x.rows == nullptr || x.rows->lead ? x : first_rows(b, sets, x, x.rows->bound());
}

const Twin& Call::input(std::size_t index) const {
  static const Twin left_out;
  return index < inputs.size() ? inputs[index] : left_out;
}

Tensor Call::constant(std::size_t index) const {
  return input(index).data != nullptr ? input(index).data->constant : Tensor();
}

Index Call::attribute(std::string_view name, Index fallback) const {
  return onnx::Attributes(node.source, 1).integer(name, fallback);
}

Values Call::on(Builder& builder, const Values& values) const {
  if (!node.op->infer(Node{.inputs = values}.operands())) return {};
  const auto* composite = node.as<onnx::Composite>();
  return composite != nullptr ? composite->lower(builder, values)
                              : builder.add_node(node.op, values);
}

Values Call::data() const {
  Values values(inputs.size());
  std::ranges::transform(inputs, values.begin(), &Twin::data);
  return values;
}

}  // namespace tercel::bounds
