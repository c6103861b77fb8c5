#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace tercel {

/// 32 hexadecimal digits that identify `bytes` (XXH3, 128 bits). Engine files store these, so the
/// function must never change.
std::string content_hash(std::span<const std::byte> bytes);

}  // namespace tercel
