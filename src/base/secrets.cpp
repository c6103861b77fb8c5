#include "base/secrets.h"

#include <algorithm>
#include <array>

#include "base/strings.h"

namespace tercel {
namespace {

constexpr auto no_place = std::string::npos;
constexpr std::string_view stars = "***";

/// Returns where the stars end.
std::size_t cover(std::string& words, std::size_t start, std::size_t end) {
  end = std::min(end, words.size());
  if (end <= start) return start;
  words.replace(start, end - start, stars);
  return start + stars.size();
}

/// After a scheme, even one that lacks its colon or a slash. A password may hold anything, so all
/// is hidden up to the last @ that could end one.
void hide_logins(std::string& words) {
  const auto next_scheme = [&](std::size_t from) {
    return std::min(words.find(":/", from), words.find("//", from));
  };
  for (std::size_t mark = 0; (mark = next_scheme(mark)) != no_place;) {
    mark = std::min(words.find_first_not_of(":/", mark), words.size());
    const std::size_t colon = words.find(':', mark);
    const std::size_t at = words.rfind('@', std::min(words.find("://", mark), words.size()));
    if (at != no_place && colon < at) mark = cover(words, colon + 1, at);
  }
}

void hide_query(std::string& address, std::size_t start) {
  while (start < address.size()) {
    const std::size_t end = std::min(address.find('&', start), address.size());
    const std::size_t sign = address.find('=', start);
    // Base64 ends in signs, and what comes before those is no name.
    const bool is_named = sign < end && address.find_first_not_of('=', sign) < end;
    start = cover(address, is_named ? sign + 1 : start, end) + 1;
  }
}

/// What is left to hide in a word, once its login is hidden if it has a scheme.
std::string hide_in_word(std::string word) {
  const std::size_t scheme_end = std::min(word.find(":/"), word.find("//"));
  const std::size_t host = scheme_end == no_place ? 0 : word.find_first_not_of(":/", scheme_end);
  if (host == no_place) return word;
  const std::string scheme = lowercase(word.substr(0, host));
  const std::size_t colon = word.find(':', host), at = word.rfind('@');
  if (at != no_place && at > host) {
    if (host == 0 && colon < at) cover(word, colon + 1, at);
    // On the web, a name without a password is a token.
    if (scheme.find("http") != no_place && at < word.find_first_of(":/", host))
      cover(word, host, at);
  }
  const std::size_t query = word.find('?', host);
  if (query != no_place && (host > 0 || word.find('=', query) != no_place)) {
    hide_query(word, query + 1);
  }
  const std::size_t last = word.rfind('/', query);
  if (scheme.find("rtmp") != no_place && last > word.find('/', host)) {
    cover(word, last + 1, word.find('?', last));
  }
  return word;
}

bool names_a_secret(std::string_view before) {
  constexpr std::array endings{"pass",     "password",  "passwd",     "pas",     "pwd",
                               "pw",       "phrase",    "token",      "secret",  "key",
                               "auth",     "signature", "headers",    "cookies", "sig",
                               "streamid", "key-id",    "credentials"};
  constexpr std::size_t longest = 20;
  const std::string name =
      lowercase(trim(before.substr(std::max(before.size(), longest) - longest)));
  return std::ranges::any_of(endings, [&](const char* ending) { return name.ends_with(ending); });
}

/// As in `user-pw = "a b"`, or in the path of a camera that takes its login there.
void hide_properties(std::string& words, std::string_view blanks) {
  for (std::size_t sign = 0; (sign = words.find('=', sign)) != no_place; ++sign) {
    const std::size_t start = words.find_first_not_of(" \t", sign + 1);
    if (start == no_place || !names_a_secret(std::string_view(words).substr(0, sign))) continue;
    const bool is_quoted = words[start] == '"' || words[start] == '\'';
    const std::string_view ends = is_quoted ? std::string_view(&words[start], 1) : blanks;
    std::size_t end = start;
    do end = words.find_first_of(ends, end + 1);
    while (end != no_place && words[end - 1] == '\\');
    const std::string_view value = std::string_view(words).substr(start, end - start);
    const bool is_hidden = value == "***" || value.starts_with("***&") || value == "***:";
    if (!is_hidden) cover(words, start + (is_quoted ? 1 : 0), end);
  }
}

std::string hide_between(std::string_view blanks, std::string words) {
  hide_logins(words);
  std::string hidden;
  for (std::size_t start = 0; start < words.size();) {
    std::size_t end = std::min(words.find_first_of(blanks, start), words.size());
    // A message's own punctuation stays.
    const std::string_view marks = blanks.empty() ? "" : ":;,)'\"";
    while (end > start && marks.find(words[end - 1]) != no_place) --end;
    const std::size_t next = std::min(words.find_first_of(blanks, end), words.size() - 1) + 1;
    hidden += hide_in_word(words.substr(start, end - start)) + words.substr(end, next - end);
    start = next;
  }
  hide_properties(hidden, blanks);
  return hidden;
}

}  // namespace

std::string hide_secrets(std::string_view words) {
  std::string hidden;
  for (std::size_t start = 0; start < words.size();) {
    const std::size_t end = std::min(words.find('\n', start), words.size() - 1) + 1;
    hidden += hide_between(" \t\n", std::string(words.substr(start, end - start)));
    start = end;
  }
  return hidden;
}

std::string hide_secrets_of_address(std::string_view address) {
  return hide_between("", std::string(address));
}

}  // namespace tercel
