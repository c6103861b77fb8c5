#pragma once

// A mask that is resized to its box has no bound worth having. Such a tensor is not computed at
// all: for each axis whose size depends on data, it is known which positions of a fixed tensor,
// with which weights, make any one of its own. Resizing, cropping and adding zeros only change that
// recipe. Kernels run once something says which positions it wants.

#include <functional>

#include "passes/bounds/twin.h"

namespace tercel::bounds {

/// Both are [taps, n], for n positions. Without weights, the one tap is taken as it is.
struct Recipe {
  Value* sources;
  Value* weights = nullptr;
};

struct ElasticAxis {
  Value* length;  ///< An i64 scalar.

  /// For a list of positions. Its sources are inside the base even for those that are not real.
  std::function<Recipe(Builder&, Value* positions)> recipe;
};

struct Elastic {
  Value* base;
  std::vector<std::optional<ElasticAxis>> axes;  ///< Nothing for one that is the base's own.
  Value* is_wrong = nullptr;                     ///< If any size so far should have been refused.
  bool is_zero = false;
  int resizes = 0;
  std::optional<Index> flattened_from;  ///< The axes from here on count as one.

  explicit Elastic(Value* fixed) : base(fixed), axes(fixed->rank()) {}

  Value* length(Builder& b, Index axis) const;
  ElasticAxis along(Builder& b, Index axis) const;

  /// Makes position i of an axis what was at i + offset, or zero if it `fills` and that is outside.
  void shift(Builder& b, Index axis, Value* offset, Value* length, bool fills);

  /// Computes an axis at a list of positions, which are all that it has from then on.
  void settle(Builder& b, Index axis, Value* positions);

  /// The run fails if this bool is true.
  void refuse_if(Builder& b, Value* condition);

  /// A zero whose kernel ends the run if any size was wrong. Null if none can be.
  Value* checked_zero(Builder& b, DType dtype) const;

  /// An ordinary one if no axis is elastic any more.
  Twin twin(Builder& b) const;
};

Value* whole_number(Builder& b, Index value);
Value* clamped(Builder& b, Value* x, Value* least, Value* most);

/// One size in a list, as a scalar. It is a constant wherever it can be seen to be.
Value* size_in(Builder& b, Value* list, Index position);

// elastic_resize.cpp
Twins resize_elastic(const Call& call, Elastic x);

// elastic_search.cpp: ArgMax and ArgMin.
Twins search_elastic(const Call& call, const Elastic& x);

}  // namespace tercel::bounds
