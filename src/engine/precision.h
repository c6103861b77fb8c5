#pragma once

// What a user asks of a model's arithmetic, and what the model itself says.

#include "graph/model.h"
#include "tercel/engine.h"

namespace tercel {

/// "fp32", "fp16" or "int8".
Precision parse_precision(std::string_view name);
std::string to_string(Precision precision);

/// Whether most of its layers' weights are FP16.
bool is_fp16_model(const Model& model);

bool is_quantized(const Model& model);

/// Whether it may store sums of 8-bit products, which overflow FP16.
bool stores_integer_sums(const Model& model);

}  // namespace tercel
