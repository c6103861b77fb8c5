#pragma once

#include <set>

#include "vision/labels.h"

namespace tercel {

/// The classes that the user asked for.
class ClassFilter {
 public:
  /// `names` are labels or numbers; with none, every class is wanted. Fails on one that the model
  /// does not have. `classes` is zero if their number is unknown.
  ClassFilter(const std::vector<std::string>& names, const Labels& labels, Index classes);

  bool operator()(int class_id) const { return wanted_.empty() || wanted_.contains(class_id); }

 private:
  std::set<int> wanted_;
};

}  // namespace tercel
