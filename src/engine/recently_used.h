#pragma once

#include <algorithm>
#include <list>

namespace tercel {

/// Keeps the `capacity` items that were asked for last. Finding one allocates nothing.
template <class Item>
class RecentlyUsed {
 public:
  explicit RecentlyUsed(std::size_t capacity) : capacity_(capacity) {}

  /// The item that `matches`, else the one that `make` returns.
  Item& obtain(const auto& matches, const auto& make) {
    const auto found = std::ranges::find_if(items_, matches);
    if (found != items_.end()) {
      items_.splice(items_.begin(), items_, found);
    } else {
      items_.push_front(make());
      if (items_.size() > capacity_) items_.pop_back();
    }
    return items_.front();
  }

 private:
  std::size_t capacity_;
  std::list<Item> items_;
};

}  // namespace tercel
