#pragma once

#include <deque>
#include <future>
#include <span>
#include <string>

#include "base/index.h"
#include "tercel/image.h"

namespace tercel {

/// Decodes the next few of `files` on other threads, as far as memory easily allows. A picture that
/// fits by itself is never refused for their sake.
class ReadAhead {
 public:
  ReadAhead(std::span<const std::string> files, std::size_t most);

  /// Numbers come in order. One that has failed may be asked for again.
  Image read(std::size_t number);

 private:
  std::span<const std::string> files_;
  std::size_t most_;
  Index budget_;       ///< Bytes for the pictures that are not wanted yet.
  Index largest_ = 0;  ///< Of those so far. Nothing is read ahead until there is one.
  std::deque<std::future<Image>> coming_;  ///< Those that follow the last one that was read.
};

}  // namespace tercel
