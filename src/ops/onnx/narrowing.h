#pragma once

#include "base/narrow_type.h"
#include "ops/builder.h"

namespace tercel::onnx {

/// Null unless `value` is a constant of a narrow type.
const NarrowType* narrow_type_of(const Value* value);

/// `value`, which may be null, as an ordinary one of the type that holds it.
Value* forget_narrowness(Builder& b, Value* value);

/// Marks a constant that holds only values of `type`. Any other is given back.
Value* held_for(Builder& b, Value* value, const NarrowType& type);

/// The values of `type` that Cast makes of `x`. Integers wrap.
Value* cast_to_narrow(Builder& b, Value* x, const NarrowType& type, bool saturates);

}  // namespace tercel::onnx
