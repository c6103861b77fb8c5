#pragma once

// CUDA files include this, so it stays within C++17.

#include <cstdint>

namespace tercel {

/// What a kernel finds wrong with its data. It goes on safely, and its executor fails the run.
enum class Fault : std::uint8_t { none, index_outside, divided_by_zero };

constexpr const char* to_string(Fault fault) {
  return fault == Fault::index_outside ? "an index is outside its axis; check the inputs"
                                       : "an integer is divided by zero";
}

/// An index counted from the front of its axis, or -1 if it is outside.
constexpr std::int64_t index_from_front(std::int64_t index, std::int64_t length) {
  if (index < -length || index >= length) return -1;
  return index < 0 ? index + length : index;
}

}  // namespace tercel
