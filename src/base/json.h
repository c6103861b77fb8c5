#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "base/index.h"

extern template class nlohmann::basic_json<nlohmann::ordered_map>;

namespace tercel {

/// Keys stay in the order in which they were added.
using Json = nlohmann::ordered_json;

Json parse_json(std::string_view source);

/// On one line. Bytes that are not UTF-8 become U+FFFD, where `dump` would throw.
std::string to_line(const Json& json);

// For reading other people's files, where nlohmann's accessors would assert or throw its own types.

/// A member, or null if there is none or `json` is no object.
const Json& member(const Json& json, std::string_view key);

/// These fail for a value of another kind.
bool as_boolean(const Json& json);
Index as_integer(const Json& json);
double as_number(const Json& json);
const std::string& as_string(const Json& json);

}  // namespace tercel
