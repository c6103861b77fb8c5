#pragma once

#include <fmt/core.h>

#include <string>

namespace tercel {

std::string vformat_text(fmt::string_view pattern, fmt::format_args arguments);

/// fmt::format, with fmt's machinery compiled once instead of in every file that calls it.
template <class... Args>
std::string text(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return vformat_text(pattern, fmt::make_format_args(arguments...));
}

/// The items, each formatted as by "{}", with `separator` between them.
template <class Range>
std::string join(const Range& items, const char* separator = ", ") {
  std::string result;
  const char* before = "";
  for (const auto& item : items) {
    result += text("{}{}", before, item);
    before = separator;
  }
  return result;
}

}  // namespace tercel
