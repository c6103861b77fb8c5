#pragma once

#include "ops/onnx/table.h"

namespace tercel::onnx {

/// Null unless the user has registered an operator for the node: see tercel/operator.h.
const Definition* find_user_definition(const NodeSource& source);

}  // namespace tercel::onnx
