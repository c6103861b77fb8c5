#pragma once

#include <optional>
#include <vector>

#include "compiler/placement.h"
#include "ops/primitive.h"

namespace tercel {

/// What a kernel needs of the view of one of its inputs or outputs: a Need, on one back end.
struct Demand {
  Form form = Form::any;
  Index axis = 0;
  std::optional<DType> dtype;  ///< Empty if the kernel converts as it goes.

  bool is_met_by(const View& view, const BackendTraits& traits) const;

  /// A layout that meets it. With any form allowed, axes are nested as in `preferred_order`.
  Layout layout(const Shape& shape, const std::vector<Index>& preferred_order,
                const BackendTraits& traits) const;
};

/// One input that a kernel reads through a view.
struct Use {
  Node* node = nullptr;
  std::size_t index = 0;
  Demand demand;

  Value* value() const { return node->inputs[index]; }
};

/// For a kernel job. Weights, and the links inside its chain, are not among them.
std::vector<Use> uses_of(const Job& job, const Backend& backend);

/// What a kernel job can write.
Demand output_demand(const Job& job, const Value& output, const Backend& backend);

/// The layout in which it writes fastest, if it has one whatever its input's.
Demand natural_output(const Job& job, const Value& output, const Backend& backend);

}  // namespace tercel
