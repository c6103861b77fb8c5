#include "runtime/kernel_cache.h"

namespace tercel {

Tensor KernelCache::obtain(const std::string& key, Index size,
                           const std::function<void(std::span<std::byte>)>& fill) {
  {
    const std::lock_guard lock(mutex_);
    for (const Entries* entries : {&made_, &stored_}) {
      const auto entry = entries->find(key);
      if (entry != entries->end() && entry->second.size() == size) return entry->second;
    }
  }
  Tensor bytes({DType::u8, {size}});
  fill(bytes.mutable_bytes());
  const std::lock_guard lock(mutex_);
  return made_[key] = bytes;
}

bool KernelCache::has_new_entries() const {
  const std::lock_guard lock(mutex_);
  return !made_.empty();
}

KernelCache::Entries KernelCache::entries() const {
  const std::lock_guard lock(mutex_);
  Entries all = made_;
  all.insert(stored_.begin(), stored_.end());
  return all;
}

}  // namespace tercel
