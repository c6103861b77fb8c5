#pragma once

// Results go to standard output and all else to standard error. Control characters, which a
// model's names may hold, reach neither.

#include <cstddef>
#include <string_view>

namespace tercel::cli {

/// A line of results. Fails if it cannot be written.
void print(std::string_view line);

/// A line on standard error.
void print_aside(std::string_view line);

/// The same, after "tercel: ", without the secrets of any addresses in it.
void note(std::string_view line);

/// Shows a line in place, until any other is written. False if that is no terminal, or too narrow.
bool show_status(std::string_view line);

/// Shows how far long work has come, on a terminal only. It is erased when the work is done.
void show_progress(std::string_view task, std::size_t done, std::size_t total);

}  // namespace tercel::cli
