#pragma once

// Results as the commands print them.

#include "base/json.h"
#include "tercel/predictor.h"

namespace tercel {

/// `value` to so many decimals, so that JSON shows no more digits than mean something.
double rounded(double value, int decimals);

/// "task", then "classes", "detections", "shares" or "embedding".
Json json_of(const Result& result);

Json json_of(const Detection& detection);
Json json_of(std::span<const Classification> classes);

}  // namespace tercel
