#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tercel::video {

/// All of a short video's frames, or else from `least` to twice as many, evenly spread over it.
/// They are JPEG files in memory, since as pixels they could take gigabytes.
std::vector<std::vector<std::uint8_t>> frames_spread_over(const std::string& file,
                                                          std::size_t least);

}  // namespace tercel::video
