#include "video/pipeline_text.h"

#include <algorithm>

#include "base/strings.h"

namespace tercel::video {
namespace {

/// Takes the word at the start of `rest`, up to one of `ends` that is neither quoted nor escaped.
std::string take_word(std::string_view& rest, std::string_view ends) {
  std::string word;
  const char quote = rest.starts_with('"') || rest.starts_with('\'') ? rest.front() : '\0';
  std::size_t i = quote != '\0' ? 1 : 0;
  for (; i < rest.size() && (quote != '\0' ? rest[i] != quote : ends.find(rest[i]) == ends.npos);
       ++i) {
    if (rest[i] == '\\' && i + 1 < rest.size()) ++i;
    word += rest[i];
  }
  rest = trim(rest.substr(std::min(rest.size(), quote != '\0' ? i + 1 : i)));
  return word;
}

}  // namespace

bool Element::is_sink() const { return factory.ends_with("sink") || factory.ends_with("sink2"); }

std::vector<Element> elements_of(std::string_view pipeline) {
  std::vector<Element> elements;
  for (std::string_view rest = trim(pipeline); !rest.empty();) {
    std::string name = take_word(rest, " \t\n!=");
    if (rest.starts_with('=')) {
      rest = trim(rest.substr(1));
      std::string value = take_word(rest, " \t\n");
      if (!elements.empty()) elements.back().properties.emplace_back(name, std::move(value));
    } else if (!name.empty()) {
      elements.push_back({std::move(name)});
    }
    if (rest.starts_with('!')) rest = trim(rest.substr(1));
  }
  return elements;
}

bool is_pipeline(std::string_view words) {
  const auto is_an_end = [](std::string_view link) {
    const std::string_view first = link.substr(0, link.find_first_of(" \t\n"));
    return first.ends_with("src") || first.starts_with("uridecodebin") ||
           (first != "sink" && Element{std::string(first)}.is_sink());
  };
  return words.find(" ! ") != words.npos && std::ranges::any_of(split(words, "!"), is_an_end);
}

}  // namespace tercel::video
