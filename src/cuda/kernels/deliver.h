#pragma once

// Writes a few small buffers into pinned host memory. One kernel takes less time for all of them
// than the copy engine does for two.

#include "cuda/kernels/arguments.h"

namespace tercel::cuda {

inline constexpr int deliver_threads = 256;
inline constexpr int most_parcels = 8;

/// Both ends are aligned to 16 bytes.
struct Parcel {
  const void* from;
  void* to;
  int bytes;
};

/// A block for each parcel.
struct DeliverArguments {
  Parcel parcels[most_parcels];
};

Entry<DeliverArguments> deliver();

}  // namespace tercel::cuda
