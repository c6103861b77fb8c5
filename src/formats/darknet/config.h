#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/index.h"

namespace tercel::darknet {

/// One `[section]` of a `.cfg` file.
struct Section {
  std::string type;
  std::size_t line = 0;
  std::map<std::string, std::string> values;

  std::string word(const std::string& key, const std::string& fallback) const;
  float number(const std::string& key, float fallback) const;
  std::vector<float> numbers(const std::string& key) const;
  std::vector<Index> integers(const std::string& key) const;

  /// A whole number from `least` up to a size that no network exceeds.
  Index count(const std::string& key, Index fallback, Index least = 1) const;
  bool flag(const std::string& key) const { return count(key, 0, 0) != 0; }

  /// Fails if any of these keys, which change the result and are not implemented, is switched on.
  void refuse(std::initializer_list<const char*> keys) const;
};

std::vector<Section> read_config(const std::filesystem::path& path);

}  // namespace tercel::darknet
