#pragma once

#include <cstddef>

namespace tercel {

struct GuardedRange;

/// Reading a mapped file that was cut short, as `cp` does first, kills the process with SIGBUS.
/// While this lives, such a mapping turns into zeros instead, and `any` says that it did. Faults
/// anywhere else go to whatever handled them before.
class LostPages {
 public:
  LostPages(void* start, std::size_t size);
  LostPages(const LostPages&) = delete;
  LostPages& operator=(const LostPages&) = delete;
  ~LostPages();

  bool any() const;

 private:
  GuardedRange& range_;
};

}  // namespace tercel
