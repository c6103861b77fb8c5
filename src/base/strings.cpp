#include "base/strings.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "base/mapped_file.h"

namespace tercel {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string_view trim(std::string_view source) {
  constexpr std::string_view blanks = " \t\r\n";
  source.remove_prefix(std::min(source.find_first_not_of(blanks), source.size()));
  return source.substr(0, source.find_last_not_of(blanks) + 1);
}

std::string lowercase(std::string_view source) {
  std::string result(source);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return result;
}

bool is_listed(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, " "), word) > 0;
}

std::string extension_of(const std::filesystem::path& path) {
  return lowercase(path.extension().string());
}

std::vector<std::string_view> split(std::string_view source, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start < source.size();) {
    const std::size_t end = std::min(source.find_first_of(separators, start), source.size());
    const std::string_view piece = trim(source.substr(start, end - start));
    if (!piece.empty()) pieces.push_back(piece);
    start = end + 1;
  }
  return pieces;
}

std::vector<std::string> read_lines(const std::filesystem::path& path) {
  const auto file = MappedFile::open(path);
  std::string_view rest = file->chars();
  if (rest.find('\0') != std::string_view::npos) fail("it is not UTF-8 text; save it as that");
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  std::vector<std::string> lines;
  while (!rest.empty()) {
    const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    lines.emplace_back(trim(rest.substr(0, end)));
    rest.remove_prefix(end);
    if (rest.starts_with('\r')) rest.remove_prefix(1);
    if (rest.starts_with('\n')) rest.remove_prefix(1);
  }
  file->expect_unchanged();
  return lines;
}

Shape parse_shape(std::string_view source) {
  Shape shape;
  if (source == "scalar") return shape;
  for (const auto piece : split(source, "xX,")) shape.push_back(parse_number<Index>(piece));
  element_count(shape);  // Refuses negative and absurd sizes.
  return shape;
}

std::string suggestion(std::string_view word, const std::vector<std::string>& choices) {
  const auto distance = [&](const std::string& choice) { return edit_distance(word, choice); };
  const auto closest = std::ranges::min_element(choices, {}, distance);
  if (closest == choices.end() || distance(*closest) > (word.size() > 3 ? 2 : 1)) return "";
  return text("; did you mean {}?", *closest);
}

}  // namespace tercel
