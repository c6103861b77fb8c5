#pragma once

#include "base/tensor.h"

namespace tercel {

/// Memory for one model's new kernel entries. The first 128 MB are on the heap. Large entries after
/// those lie in nameless files in the cache folder, which the system can page out, so that a big
/// model builds on a small board.
class EntryMemory {
 public:
  /// `size` zeroed bytes.
  Tensor operator()(Index size);

 private:
  Index heap_left_ = Index{128} << 20;
};

}  // namespace tercel
