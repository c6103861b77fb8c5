#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace tercel {

/// Every failure that tercel reports. The message says what is wrong, where, and what to do.
class Error : public std::exception {
 public:
  explicit Error(std::string message) : message_(std::move(message)) {}

  const char* what() const noexcept override { return message_.c_str(); }

  /// Puts `place` (a file, a node) in front of the message.
  void add_context(std::string_view place) { message_.insert(0, std::string(place) + ": "); }

 private:
  std::string message_;
};

}  // namespace tercel
