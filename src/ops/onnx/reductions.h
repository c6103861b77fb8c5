#pragma once

#include <vector>

#include "ops/builder.h"

namespace tercel::onnx {

/// The sum, mean, maximum or minimum over `axes`, which are not negative and are left at size 1.
Value* reduce(Builder& b, Value* x, AxisFunction function, std::vector<Index> axes);

}  // namespace tercel::onnx
