#pragma once

#include <string>

#include "base/error.h"
#include "tercel/engine.h"

namespace tercel {

/// How to treat a model's pictures: what its metadata says under "tercel.KEY", which is also where
/// the flag --KEY goes, and else a family's default. It remembers the defaults that were taken.
class Settings {
 public:
  explicit Settings(const Metadata& metadata) : metadata_(metadata) {}

  /// Any entry of the metadata, or empty.
  std::string entry(const std::string& name) const {
    const auto found = metadata_.find(name);
    return found != metadata_.end() ? found->second : "";
  }

  std::string given(const std::string& key) const { return entry("tercel." + key); }

  /// `parse` of the setting, or of `fallback`, which then counts as assumed.
  auto get(const std::string& key, const std::string& fallback, const auto& parse) {
    const std::string flag = text(" --{} {}", key, fallback);
    if (given(key).empty() && !assumed_flags_.ends_with(flag)) assumed_flags_ += flag;
    return get_quietly(key, fallback, parse);
  }

  /// The same for a setting that is not worth a mention.
  auto get_quietly(const std::string& key, const std::string& fallback, const auto& parse) const {
    if (const std::string why = given("refused." + key); !why.empty() && given(key).empty()) {
      fail(ErrorKind::unsupported, "{}; mend that file, or overrule it with --{}", why, key);
    }
    const std::string value = given(key).empty() ? fallback : given(key);
    return in_context(text("--{} {:.60}", key, value), [&] { return parse(value); });
  }

  void assume_labels(std::string data_set) { assumed_labels_ = std::move(data_set); }

  /// "; following config.json; assuming --fit stretch ...", or nothing.
  std::string assumptions() const {
    std::string all = assumed_flags_;
    if (!assumed_labels_.empty())
      all += text("{} {}'s labels", all.empty() ? "" : " and", assumed_labels_);
    const std::string configs = given("configs");
    return (configs.empty() ? "" : "; following " + printable(configs)) +
           (all.empty() ? "" : "; assuming" + all);
  }

 private:
  const Metadata& metadata_;
  std::string assumed_flags_;
  std::string assumed_labels_;
};

}  // namespace tercel
