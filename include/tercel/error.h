#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace tercel {

/// What a program can do about a failure. Later releases may add kinds.
enum class ErrorKind : std::uint8_t {
  bad_input = 1,  ///< A file, a tensor or an option is wrong, or past a stated limit.
  unsupported,    ///< It may be right, but tercel, this build or this device cannot do it.
  not_found,      ///< There is no such file, model or address.
  out_of_memory,  ///< A smaller batch or input may work.
  device,         ///< The GPU, its driver, a disk or the network failed. It may work later.
  internal,       ///< A fault in tercel.
};

/// Every failure that tercel reports. The message says what is wrong, where, and what to do.
class Error : public std::exception {
 public:
  explicit Error(std::string message, ErrorKind kind = ErrorKind::bad_input)
      : message_(std::move(message)), kind_(kind) {}

  const char* what() const noexcept override { return message_.c_str(); }
  ErrorKind kind() const noexcept { return kind_; }

  /// Puts `place` (a file, a node) in front of the message.
  void add_context(std::string_view place) { message_.insert(0, std::string(place) + ": "); }

 private:
  std::string message_;
  ErrorKind kind_;
};

}  // namespace tercel
