#include "runtime/plan.h"

#include <algorithm>

#include "ops/control.h"
#include "ops/keep_rows.h"

namespace tercel {

bool is_on_reference(const Step& step) {
  if (step.kernel) return false;
  const Node& node = *step.nodes.front();
  if (node.as<Control>()) {
    return std::ranges::any_of(step.bodies, [](const auto& body) {
      return std::ranges::any_of(body->steps, is_on_reference);
    });
  }
  return !node.as<KeepRows>() && !node.as<AddSpareRows>() && !only_reshapes_on_host(node);
}

}  // namespace tercel
