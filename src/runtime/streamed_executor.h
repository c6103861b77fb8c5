#pragma once

#include "runtime/backend.h"

namespace tercel {

/// An executor whose work can take its place in a stream of the caller's. Nothing here waits for
/// the device.
class StreamedExecutor : public Executor {
 public:
  /// Makes the work that follows wait for all that is now in `stream`.
  virtual void wait_for(void* stream) = 0;

  /// Makes what follows in `stream` wait for the work so far.
  virtual void hand_over(void* stream) = 0;

  /// Where a buffer lies on the device.
  virtual const std::byte* address(int buffer) const = 0;

  /// Copies to the device, after the work so far. Pageable host memory is read before it returns.
  virtual void copy_out(void* to, const void* from, std::size_t bytes) = 0;
};

}  // namespace tercel
