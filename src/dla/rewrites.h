#pragma once

#include <optional>

#include "dla/rules.h"
#include "graph/model.h"

namespace tercel::dla {

/// A prepared model for inputs of these types, as standard ONNX with fixed shapes, in which what
/// DLA lacks is spelt with what it has wherever that keeps the result, up to rounding.
Model rewrite_for(const Model& prepared, const TensorTypes& inputs, Chip chip);

/// A value's type as a model declares it. `fallback` serves where that depends on the data.
Declaration declare(const std::string& name, const Value& value, const Declaration& fallback = {});

struct Halves {
  Model body;
  std::optional<Model> head;  ///< Empty if nothing follows the body.
};

/// Cuts a model from `rewrite_for` behind the DLA subgraph that has the most convolutions. The
/// body's outputs are the head's inputs, under the same names.
Halves split(const Model& model, Chip chip);

}  // namespace tercel::dla
