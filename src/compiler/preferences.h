#pragma once

#include <unordered_map>
#include <unordered_set>

#include "compiler/demands.h"

namespace tercel {

/// How each value would be stored if no Concat or graph output had a place for it. These are only
/// preferences: assigning views checks every demand again.
struct Preferences {
  /// Layout and stored type, with no buffer yet.
  std::unordered_map<const Value*, View> views;

  /// Aliases that need memory of their own: every Concat, and each Reshape that strides cannot do.
  std::unordered_set<const Node*> gathers;
};

/// A value is stored in the back end's narrow type only if a layer produces or reads it. All else
/// stays FP32, which keeps range-sensitive tails such as box decoding exact.
Preferences find_preferences(const std::vector<Job>& jobs, const Backend& backend);

/// The view of a graph input, a constant or a host's result: row-major, with no buffer yet.
View given_view(const Value& value);

}  // namespace tercel
