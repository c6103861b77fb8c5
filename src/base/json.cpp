#include "base/json.h"

#include "base/error.h"

template class nlohmann::basic_json<nlohmann::ordered_map>;

namespace tercel {
namespace {

/// nlohmann parses without recursion, but copies and prints with it.
void check_depth(const Json& json, int levels_left) {
  if (!json.is_structured()) return;
  if (levels_left == 0) fail("the JSON is nested too deeply");
  for (const Json& item : json) check_depth(item, levels_left - 1);
}

void expect(const Json& json, bool holds, std::string_view kind) {
  if (!holds) fail("expected {} in the JSON, found {:.40}", kind, to_line(json));
}

}  // namespace

Json parse_json(std::string_view source) {
  try {
    Json json = Json::parse(source);
    check_depth(json, 64);
    return json;
  } catch (const Json::exception& error) {
    fail("it is not valid JSON: {:.200}", error.what());
  }
}

std::string to_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

const Json& member(const Json& json, std::string_view key) {
  static const Json null;
  const auto found = json.find(std::string(key));
  return found != json.end() ? *found : null;
}

bool as_boolean(const Json& json) {
  expect(json, json.is_boolean(), "true or false");
  return json;
}
double as_number(const Json& json) {
  expect(json, json.is_number(), "a number");
  return json;
}

Index as_integer(const Json& json) {
  expect(json, json.is_number_integer(), "a whole number");
  return json;
}

const std::string& as_string(const Json& json) {
  expect(json, json.is_string(), "a string");
  return json.get_ref<const std::string&>();
}

}  // namespace tercel
