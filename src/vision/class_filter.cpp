#include "vision/class_filter.h"

#include "base/strings.h"

namespace tercel {

ClassFilter::ClassFilter(const std::vector<std::string>& names, const Labels& labels,
                         Index classes) {
  for (const std::string& name : names) {
    bool is_label = false;
    for (int i = 0; i < std::ssize(labels); ++i) {
      // ImageNet's labels are lists, such as "tench, Tinca tinca".
      const std::string label = lowercase(labels[i]);
      if (label != lowercase(name) && !label.starts_with(lowercase(name) + ",")) continue;
      wanted_.insert(i);
      is_label = true;
    }
    if (is_label) continue;
    if (name.empty() || name.size() > 9 ||
        name.find_first_not_of("0123456789") != std::string::npos) {
      fail("it has no class '{}'{}", name, suggestion(name, labels));
    }
    const int number = parse_number<int>(name);
    if (classes > 0 && number >= classes)
      fail("it has no class {}: they are from 0 to {}", number, classes - 1);
    wanted_.insert(number);
  }
}

}  // namespace tercel
