#include "graph/remarks.h"

#include <algorithm>
#include <utility>

namespace tercel {
namespace {

thread_local Remarks* listening = nullptr;

}  // namespace

Remarks::Remarks() : outer_(std::exchange(listening, this)) {}
Remarks::~Remarks() { listening = outer_; }

std::vector<std::string> Remarks::about(const Value& output) const {
  std::vector<std::string> found;
  for (auto [next, end] = reasons_.equal_range(&output); next != end; ++next) {
    if (std::ranges::count(found, next->second) == 0) found.push_back(next->second);
  }
  return found;
}

bool decline(const Node& node, std::string_view reason) {
  if (listening != nullptr && !node.outputs.empty())
    listening->reasons_.emplace(node.output(), reason);
  return false;
}

}  // namespace tercel
