#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>

#include "base/tensor.h"

namespace tercel {

/// What back ends have worked out and need not work out again: tuned choices and packed weights.
/// It lets the plans of one engine share weights, and is the disposable part of an engine file.
///
/// A key must name everything that its bytes depend on: the kernel's version, the hardware, the
/// problem, and the `content_hash` of any weights. Entries that no longer match are never found.
class KernelCache {
 public:
  using Entries = std::map<std::string, Tensor, std::less<>>;

  KernelCache() = default;

  /// Starts from stored entries, each a u8 tensor aligned to 64 bytes.
  explicit KernelCache(Entries stored) : stored_(std::move(stored)) {}

  /// The `size` bytes under `key`, aligned to 64. If there are none, `fill` writes them over zeros.
  Tensor obtain(const std::string& key, Index size,
                const std::function<void(std::span<std::byte>)>& fill);

  /// Whether anything was made that the stored entries lacked.
  bool has_new_entries() const;

  /// The stored entries and the new ones.
  Entries entries() const;

 private:
  mutable std::mutex mutex_;
  Entries stored_;
  Entries made_;
};

}  // namespace tercel
