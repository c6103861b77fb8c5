#pragma once

#include "graph/model.h"

namespace tercel {

/// Makes the standard nodes of an earlier opset, from 7 on, mean the same in `opset`, which is from
/// 13 to 19. What is only a matter of form is left to `repair`.
void raise_opset(Graph& graph, Index opset);

/// Repairs may bring in operators that the model's opset lacks. tercel runs those in any, but other
/// tools want a later one, to which this raises a prepared model.
void raise_opset_for_others(Model& prepared);

}  // namespace tercel
