#pragma once

#include <filesystem>
#include <iosfwd>

#include "base/tensor.h"

namespace tercel {

/// Reads a NumPy array of either order and endianness into an aligned tensor. NumPy saves bfloat16
/// as two opaque bytes, so those are read as bfloat16. Errors do not name `path`.
Tensor read_npy(const std::filesystem::path& path);

/// `tensor` must be in host memory.
void write_npy(const TensorView& tensor, std::ostream& out);

}  // namespace tercel
