#pragma once

// A value whose size depends on data gets a twin of a fixed size: one axis has room for as many
// rows as there can be, and a list of bools says which of them are real. The others hold anything.
// Rows are not moved together, so filtering and joining cost next to nothing.

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "ops/builder.h"

namespace tercel::bounds {

/// As many as a detector has proposals.
inline constexpr Index few_rows = 2048;

/// Past this many elements, spare rows could cost more than the reference does. Floats count that
/// far exactly.
inline constexpr Index largest_twin = Index{1} << 24;

struct Elastic;

/// Values with the same Rows have the same size when the model runs.
struct Rows {
  Value* are_real;
  bool lead = false;  ///< The real rows come first.

  bool are_capped = false;  ///< The model itself limits their number.

  const Rows* first_of = nullptr;   ///< These are as many as those, up to the bound.
  const Rows* rest_of = nullptr;    ///< These and those together are as many as the bound.
  const Rows* repeat_of = nullptr;  ///< These are each of those, some times in a row.

  Index bound() const { return are_real->size(); }

  /// Whether layers should take the spare rows too. Others get plans while the model runs.
  bool suit_layers() const { return are_capped && bound() <= few_rows; }
};

struct Twin {
  Value* data = nullptr;       ///< Null for an input that was left out.
  const Rows* rows = nullptr;  ///< Null if `data` is the value itself.
  Index axis = 0;

  /// Its elements are positions among these, in which the spare rows count too. All are in bounds.
  const Rows* into = nullptr;
  bool holds_own_rows = false;  ///< Each real element is the number of its row.

  /// For a shape, and what is made of one: its contents, with a `RowSets::symbol` for each count.
  Tensor symbols;

  /// Instead of all the above, for a tensor whose sizes have no bound: see elastic.h.
  std::shared_ptr<const Elastic> elastic;

  bool has_true_values() const { return into == nullptr || into->lead; }

  /// Other data in the same rows.
  Twin with(Value* other) const { return {other, rows, axis}; }
};

using Twins = std::vector<Twin>;

/// Makes Rows, the same ones for the same request.
class RowSets {
 public:
  const Rows* add(const Rows& rows) { return &all_.emplace_back(rows); }

  /// Those of `among`, or of a fixed number, at which `flags` are true.
  const Rows* where(Builder& b, const Rows* among, Value* flags);

  /// As many as `rows` but at most `most`, and leading.
  const Rows* first(Builder& b, const Rows* rows, Index most);

  /// As many as `rows`, and leading.
  const Rows* leading(Builder& b, const Rows* rows) {
    return rows->lead ? rows : first(b, rows, rows->bound());
  }

  /// As many as `rows` lack of `total`, which is at least their bound.
  const Rows* rest(Builder& b, const Rows* rows, Index total);

  /// Each row so many times in a row, and the whole list so many times.
  const Rows* repeated(Builder& b, const Rows* rows, Index times, Index rounds = 1);
  const Rows* joined(Builder& b, const Twins& parts, Index axis);

  /// The numbers of the first `most` real rows, and then of others.
  Value* real_first(Builder& b, const Rows* rows, Index most);

  /// An i64 [1].
  Value* count(Builder& b, const Rows* rows);

  /// Indices among leading rows, counted from the front, and past the bound unless they are real.
  Value* checked(Builder& b, const Rows* rows, Value* indices);

  /// A number that no size is, which stands for the count.
  Index symbol(const Rows* rows);
  const Rows* named_by(Index symbol) const;
  bool is_count(Index size) const { return named_by(size) != nullptr; }

  /// With each symbol replaced by its bound.
  Tensor bounds(const Tensor& symbols) const;

 private:
  std::deque<Rows> all_;
  std::map<std::pair<const Rows*, const Value*>, const Rows*> subsets_;
  std::map<std::pair<const Rows*, Index>, const Rows*> firsts_;
  std::map<std::pair<const Rows*, Index>, const Rows*> rests_;
  std::map<std::tuple<const Rows*, Index, Index>, const Rows*> repeats_;
  std::map<std::pair<const Rows*, Index>, Value*> orders_;
  std::map<std::vector<std::pair<const Rows*, Index>>, const Rows*> joins_;
  std::map<const Rows*, Value*> counts_;
  std::map<std::pair<const Rows*, const Value*>, Value*> checked_;
  std::vector<const Rows*> named_;
};

/// `x` with `fill` in its spare rows.
Value* with_spare_rows(Builder& b, const Twin& x, double fill);

/// Each real row's number.
Twin own_rows(Builder& b, const Rows* rows);

/// The first real rows of `x`, up to `most`, moved to the front.
Twin first_rows(Builder& b, RowSets& sets, const Twin& x, Index most);

/// With positions that count only real rows.
Twin with_true_values(Builder& b, RowSets& sets, Twin x);

/// With true values in leading rows, and with counts of leading rows. That costs a sort and a copy,
/// but the twin is then just the value with something behind it, which more rules take.
Twin packed(Builder& b, RowSets& sets, Twin x);

/// What a graph shares with the bodies in it.
struct Nest {
  bool is_for_gpu = false;
  std::size_t nodes_in_bodies = 0;
};

/// A Conv or a Linear whose axis 0 counts these.
struct LayerWithSpareRows {
  const Value* output;
  const Rows* rows;
};

/// The work on one graph.
struct Site {
  Graph& graph;
  Nest& nest;
  RowSets sets;
  std::vector<LayerWithSpareRows> layers;
  std::map<const Value*, const Rows*> zeroed;  ///< Values whose spare rows are known to be zeros.
};

/// Runs the whole pass. `given` has twins for some values without types.
void bound_graph(Site& site, const std::map<const Value*, Twin>& given = {});

/// chunks.cpp: has a layer, and the nodes around it, run in a loop that ends with the real rows.
void skip_spare_rows(Site& site, const LayerWithSpareRows& layer);

/// One node, whose inputs all have twins.
struct Call {
  Site& site;
  Builder& b;
  RowSets& sets;
  const Node& node;
  Twins inputs;

  Index rows_needed;  ///< Of its first output: the readers drop all after these.
  bool is_guarded;    ///< It is in a branch that may not be taken, so it must not fail.

  const Twin& input(std::size_t index) const;
  Tensor constant(std::size_t index) const;  ///< Absent unless it is one.
  Index attribute(std::string_view name, Index fallback) const;

  /// The node itself on other values. Empty if its types do not follow from theirs.
  Values on(Builder& builder, const Values& values) const;
  Values data() const;
};

// Rules. Each gives twins for the node's outputs, or none.

// carry.cpp: operators that treat each row alone.
Twins carry_rows(const Call& call);

// control.cpp: operators whose bodies become plans. A twin that they give may have no type.
Twins bound_branch(const Call& call);
Twins bound_loop(const Call& call);

// elastic.cpp: operators that resize, crop or fill to sizes which they are told while running.
Twins follow_elastic(const Call& call);

// sizes.cpp: operators that give or take counts.
Twins bound_shape(const Call& call);
Twins follow_sizes(const Call& call);
Twins bound_filling(const Call& call);
Twins bound_expand(const Call& call);
Twins bound_range(const Call& call);
Twins bound_reshape(const Call& call);
Twins bound_flatten(const Call& call);
Twins bound_pad(const Call& call);
Twins bound_split(const Call& call);

// selections.cpp: operators that make, pick or mix rows.
Twins bound_non_zero(const Call& call);
Twins bound_compress(const Call& call);
Twins bound_suppression(const Call& call);
Twins bound_top_k(const Call& call);
Twins bound_slice(const Call& call);
Twins bound_gather(const Call& call);
Twins bound_scatter(const Call& call);
Twins bound_concat(const Call& call);
Twins bound_reduction(const Call& call);
Twins bound_roi_align(const Call& call);

}  // namespace tercel::bounds
