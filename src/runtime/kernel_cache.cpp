#include "runtime/kernel_cache.h"

#include "base/hash.h"

namespace tercel {

Tensor KernelCache::obtain(const std::string& key, Index size,
                           const std::function<void(std::span<std::byte>)>& fill) {
  {
    const std::lock_guard lock(mutex_);
    if (auto stored = stored_.extract(key)) {
      const auto& [bytes, checksum] = stored.mapped();
      if (checksum.empty() || checksum == content_hash(bytes.bytes())) {
        used_.insert(std::move(stored));
      }
    }
    const auto entry = used_.find(key);
    if (entry != used_.end() && entry->second.bytes.size() == size) return entry->second.bytes;
  }
  Tensor bytes({DType::u8, {size}});
  fill(bytes.mutable_bytes());
  const std::lock_guard lock(mutex_);
  used_[key] = {bytes};
  return bytes;
}

KernelCache::Entries KernelCache::entries() const {
  const std::lock_guard lock(mutex_);
  return used_;
}

KernelCache::Entries KernelCache::new_entries() const {
  Entries made = entries();
  std::erase_if(made, [](const auto& entry) { return !entry.second.checksum.empty(); });
  return made;
}

}  // namespace tercel
