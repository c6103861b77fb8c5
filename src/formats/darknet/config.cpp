#include "formats/darknet/config.h"

#include "base/strings.h"

namespace tercel::darknet {

std::string Section::word(const std::string& key, const std::string& fallback) const {
  const auto found = values.find(key);
  return found != values.end() ? found->second : fallback;
}

float Section::number(const std::string& key, float fallback) const {
  if (!values.contains(key)) return fallback;
  return in_context(key, [&] { return parse_number<float>(values.at(key)); });
}

std::vector<float> Section::numbers(const std::string& key) const {
  return in_context(key, [&] { return parse_numbers<float>(word(key, "")); });
}

std::vector<Index> Section::integers(const std::string& key) const {
  const auto narrow = in_context(key, [&] { return parse_numbers<int>(word(key, "")); });
  return {narrow.begin(), narrow.end()};
}

Index Section::count(const std::string& key, Index fallback, Index least) const {
  constexpr Index most = 1 << 20;
  const Index value = in_context(
      key, [&] { return values.contains(key) ? parse_number<Index>(values.at(key)) : fallback; });
  if (value < least || value > most)
    fail("{} must be from {} to {}, not {}", key, least, most, value);
  return value;
}

void Section::refuse(std::initializer_list<const char*> keys) const {
  for (const char* key : keys) {
    const std::string value = word(key, "0");
    if (value != "0" && value != "none") {
      fail(ErrorKind::unsupported,
           "{}={} is not supported; export this model to ONNX with its own tools", key, value);
    }
  }
}

std::vector<Section> read_config(const std::filesystem::path& path) {
  std::vector<Section> sections;
  std::size_t number = 0;
  for (const std::string& whole_line : read_lines(path)) {
    ++number;
    const auto line = trim(std::string_view(whole_line).substr(0, whole_line.find_first_of("#;")));
    if (line.empty()) continue;
    const std::size_t sign = line.find('=');
    if (line.starts_with('[') && line.ends_with(']')) {
      sections.push_back({lowercase(trim(line.substr(1, line.size() - 2))), number});
    } else if (sign != std::string_view::npos && !sections.empty()) {
      // Of a repeated key the first counts, as in Darknet.
      sections.back().values.emplace(lowercase(trim(line.substr(0, sign))),
                                     lowercase(trim(line.substr(sign + 1))));
    } else {
      fail("line {}: expected [section] or key=value, found '{:.40}'", number, line);
    }
  }
  if (sections.size() < 2 || (sections[0].type != "net" && sections[0].type != "network")) {
    fail("it is not a Darknet network, which has a [net] section and then layers");
  }
  return sections;
}

}  // namespace tercel::darknet
