#include "quantize/cache.h"

#include <algorithm>
#include <bit>
#include <ostream>

#include "base/atomic_file.h"
#include "base/strings.h"

namespace tercel::quantize {

Cache read_cache(const std::filesystem::path& path) {
  const std::vector<std::string> lines = read_lines(path);
  const auto header = std::ranges::find_if_not(lines, &std::string::empty);
  if (header == lines.end() || !header->starts_with("TRT-")) {
    fail("it is not a TensorRT calibration cache, which starts like TRT-8502-EntropyCalibration2");
  }
  Cache cache;
  for (auto line = header + 1; line != lines.end(); ++line) {
    if (line->empty()) continue;
    const std::size_t colon = line->rfind(':');
    const std::string_view digits = trim(std::string_view(*line).substr(colon + 1));
    std::uint32_t bits = 0;
    const char* first = digits.data();
    const char* last = first + digits.size();
    const auto [end, error] = std::from_chars(first, last, bits, 16);
    // Fewer digits than 8 are a zero, or else a file that was cut short.
    if (colon == std::string::npos || error != std::errc() || end != last ||
        (digits.size() != 8 && bits != 0)) {
      fail("line {}: '{:.80}' is not a name, a colon and 8 hexadecimal digits; calibrate again",
           line - lines.begin() + 1, *line);
    }
    const auto scale = std::bit_cast<float>(bits);
    if (std::isnormal(scale) && scale > 0) cache[std::string(trim(line->substr(0, colon)))] = scale;
  }
  return cache;
}

void write_cache(const Cache& cache, const std::filesystem::path& path) {
  write_atomically(path, [&](std::ostream& out) {
    // DLA takes this algorithm's caches alone, however the ranges were found.
    out << "TRT-8502-EntropyCalibration2\n";
    for (const auto& [name, scale] : cache) {
      if (name.find_first_of("\r\n") == std::string::npos)
        out << text("{}: {:08x}\n", name, std::bit_cast<std::uint32_t>(scale));
    }
  });
}

}  // namespace tercel::quantize
