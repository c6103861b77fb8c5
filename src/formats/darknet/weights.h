#pragma once

#include <filesystem>
#include <memory>

#include "base/mapped_file.h"
#include "base/tensor.h"

namespace tercel::darknet {

/// A `.weights` file: a header, then nameless floats in the order of the layers.
class Weights {
 public:
  explicit Weights(const std::filesystem::path& path);

  /// The next tensor, in place. Past the end of the file it is absent, and only counted.
  Tensor take(const Shape& shape);

  /// Whether fully connected layers are stored [in, out], as the oldest files have them.
  bool is_transposed() const { return is_transposed_; }

  /// Fails, with both sizes, unless exactly the whole file has been taken.
  void check_size() const;

 private:
  std::shared_ptr<const MappedFile> file_;
  Index position_ = 0;
  bool is_transposed_ = false;
};

}  // namespace tercel::darknet
