#include "base/json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace tercel {
namespace {

using Document = nlohmann::ordered_json;

Json from_document(const Document& document, int depth = 0) {
  if (depth > 64) fail("the JSON is nested too deeply");
  if (document.is_boolean()) return document.get<bool>();
  if (document.is_number_integer()) return document.get<Index>();
  if (document.is_number()) return document.get<double>();
  if (document.is_string()) return document.get<std::string>();
  if (document.is_array()) {
    Json::Array items;
    for (const Document& item : document) items.push_back(from_document(item, depth + 1));
    return items;
  }
  if (!document.is_object()) return {};
  Json::Object members;
  for (const auto& member : document.items()) {
    members.emplace_back(member.key(), from_document(member.value(), depth + 1));
  }
  return members;
}

struct ToDocument {
  Document operator()(std::monostate /*null*/) const { return nullptr; }
  Document operator()(const auto& scalar) const { return scalar; }

  Document operator()(const Json::Array& items) const {
    Document array = Document::array();
    for (const Json& item : items) array.push_back(std::visit(*this, item.variant()));
    return array;
  }

  Document operator()(const Json::Object& members) const {
    Document object = Document::object();
    for (const auto& [key, member] : members) object[key] = std::visit(*this, member.variant());
    return object;
  }
};

template <class T>
const T& expect(const Json& json, std::string_view kind) {
  const T* value = std::get_if<T>(&json.variant());
  if (value == nullptr) fail("expected {} in the JSON, found {:.40}", kind, json.dump());
  return *value;
}

template <class T>
const T& or_empty(const Json& json) {
  static const T empty;
  const T* value = std::get_if<T>(&json.variant());
  return value != nullptr ? *value : empty;
}

}  // namespace

Json::Json() = default;
Json::Json(bool value) : value_(value) {}
Json::Json(Index value) : value_(value) {}
Json::Json(double value) : value_(value) {}
Json::Json(std::string value) : value_(std::move(value)) {}
Json::Json(const char* value) : value_(std::string(value)) {}
Json::Json(Array items) : value_(std::move(items)) {}
Json::Json(Object members) : value_(std::move(members)) {}
Json::Json(const Json&) = default;
Json::Json(Json&&) noexcept = default;
Json& Json::operator=(const Json&) = default;
Json& Json::operator=(Json&&) noexcept = default;
Json::~Json() = default;

Json Json::parse(std::string_view source) {
  try {
    return from_document(Document::parse(source));
  } catch (const Document::exception& error) {
    fail("it is not valid JSON: {:.200}", error.what());
  }
}

std::string Json::dump() const {
  return std::visit(ToDocument(), value_).dump(-1, ' ', false, Document::error_handler_t::replace);
}

bool Json::is_number() const {
  return std::holds_alternative<Index>(value_) || std::holds_alternative<double>(value_);
}

const Json& Json::operator[](std::string_view key) const {
  static const Json null;
  for (const auto& [name, member] : members()) {
    if (name == key) return member;
  }
  return null;
}

const Json::Array& Json::items() const { return or_empty<Array>(*this); }
const Json::Object& Json::members() const { return or_empty<Object>(*this); }
bool Json::boolean() const { return expect<bool>(*this, "true or false"); }
Index Json::integer() const { return expect<Index>(*this, "a whole number"); }
const std::string& Json::string() const { return expect<std::string>(*this, "a string"); }

double Json::number() const {
  if (std::holds_alternative<Index>(value_)) return static_cast<double>(integer());
  return expect<double>(*this, "a number");
}

}  // namespace tercel
