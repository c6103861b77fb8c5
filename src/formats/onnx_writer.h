#pragma once

#include <iosfwd>

#include "graph/model.h"

namespace tercel {

/// Writes a model, whose nodes are all as a file states them (nothing lowered), as one ONNX file.
/// Weights go straight from where they lie to `out`, and each large one starts at a multiple of 64
/// bytes from the first byte written.
void write_onnx(const Model& model, std::ostream& out);

}  // namespace tercel
