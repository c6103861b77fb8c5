#pragma once

// Comparing a compiled model with the reference interpreter, for `check`.

#include <optional>
#include <string>
#include <vector>

#include "engine/loaded_model.h"

namespace tercel {

struct Difference {
  std::string tensor;
  std::string node;  ///< The one that makes the tensor, as Node::describe gives it.
  double error = 0;  ///< Relative L2. Infinite if the shapes differ, or where only one has a NaN.
};

struct Comparison {
  double tolerance = 0;
  std::vector<Difference> outputs;
  std::size_t layers = 0;  ///< How many of the model's tensors the kernels store, to be compared.
  std::optional<Difference> first_divergence;
};

/// Of a model that runs in slices, only the first is compared. The tolerance defaults to one that
/// suits the narrowest floats that the model or its back end stores.
Comparison compare_with_reference(const Engine& engine, std::vector<Tensor> inputs,
                                  std::optional<double> tolerance);

}  // namespace tercel
