#pragma once

#include <memory>

#include "tercel/image.h"

namespace tercel {

/// A picture as the CPU can read it: itself, or a copy in the same format if it is on a GPU.
class HostPixels {
 public:
  explicit HostPixels(const ImageView& image);

  /// A copy, wherever the picture is.
  static HostPixels copy_of(const ImageView& image);

  const ImageView& view() const { return view_; }

 private:
  void make_copy();

  ImageView view_;
  std::unique_ptr<std::uint8_t[]> copy_;
};

}  // namespace tercel
