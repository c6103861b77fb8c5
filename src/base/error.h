#pragma once

#include <type_traits>
#include <utility>

#include "base/text.h"
#include "tercel/error.h"

namespace tercel {

/// Throws an Error, with the message made `printable`: it may quote a stranger's file.
[[noreturn]] void throw_error(std::string_view message, ErrorKind kind = ErrorKind::bad_input);

/// Throws an Error. Say what is wrong and what to do; callers add where.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> pattern,
                       const Args&... arguments) {
  throw_error(text(pattern, arguments...), kind);
}

/// The same for the usual kind, bad input.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  throw_error(text(pattern, arguments...));
}

/// The kind of any exception that leaves tercel.
ErrorKind kind_of(const std::exception& error);

/// The kind of a system call's failure, from its errno.
ErrorKind kind_of_errno(int cause);

/// Runs `work`, and puts `place` in front of the message of any Error that it throws. `place` is
/// text, or a function that gives it, where making the text would cost as much as the work.
template <class Place, class Work>
decltype(auto) in_context(const Place& place, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (Error& error) {
    if constexpr (std::is_invocable_v<Place>) {
      error.add_context(printable(place()));
    } else {
      error.add_context(printable(place));
    }
    throw;
  }
}

}  // namespace tercel
