#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/index.h"

namespace tercel {

/// A JSON value. nlohmann/json reads and writes the text, in one file, since it is slow to compile.
class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;
  using Variant = std::variant<std::monostate, bool, Index, double, std::string, Array, Object>;

  Json();
  Json(bool value);
  Json(Index value);
  Json(double value);
  Json(std::string value);
  Json(const char* value);
  Json(Array items);
  Json(Object members);

  template <std::integral T>
  Json(T value) : Json(static_cast<Index>(value)) {}

  template <class T>
  Json(const std::vector<T>& items) : Json(Array(items.begin(), items.end())) {}

  // Out of line, so that the variant's machinery is compiled once.
  Json(const Json&);
  Json(Json&&) noexcept;
  Json& operator=(const Json&);
  Json& operator=(Json&&) noexcept;
  ~Json();

  static Json parse(std::string_view source);

  /// On one line. Bytes that are not UTF-8 become U+FFFD.
  std::string dump() const;

  const Variant& variant() const { return value_; }
  explicit operator bool() const { return value_.index() != 0; }  ///< Whether it is not null.
  bool is_number() const;

  /// A member, or null if there is none or this is no object.
  const Json& operator[](std::string_view key) const;

  /// These are empty for a value of another kind.
  const Array& items() const;
  const Object& members() const;

  /// These fail for a value of another kind.
  bool boolean() const;
  Index integer() const;
  double number() const;
  const std::string& string() const;

 private:
  Variant value_;
};

}  // namespace tercel
