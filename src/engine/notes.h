#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "base/text.h"

namespace tercel {

/// Passes each line to a listener once, from any thread, one at a time.
class Notes {
 public:
  explicit Notes(std::function<void(std::string_view)> listener) : listener_(std::move(listener)) {}

  void give(const std::string& line) {
    const std::lock_guard lock(mutex_);
    if (listener_ && given_.insert(line).second) listener_(printable(line));
  }

 private:
  std::function<void(std::string_view)> listener_;
  std::recursive_mutex mutex_;  ///< A listener may use the engine.
  std::set<std::string> given_;
};

}  // namespace tercel
