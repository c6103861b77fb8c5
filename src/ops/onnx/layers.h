#pragma once

#include "ops/conv.h"
#include "ops/onnx/attributes.h"

namespace tercel::onnx {

/// The attributes that say how a window slides, except `ceil_mode`.
Window read_window(Attributes& attributes);

Conv read_conv(Attributes& attributes);

}  // namespace tercel::onnx
