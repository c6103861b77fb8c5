#pragma once

#include <vector>

#include "formats/darknet/config.h"
#include "formats/darknet/weights.h"
#include "graph/model.h"

namespace tercel::darknet {

/// Translates the layers one by one. The result is whole only if `weights.check_size()` passes.
Model build_network(const std::vector<Section>& sections, Weights& weights);

}  // namespace tercel::darknet
