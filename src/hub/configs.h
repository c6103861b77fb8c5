#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "tercel/engine.h"

namespace tercel::hub {

/// The classes' names in a `config.json`, each without the synonyms that ImageNet's have.
std::vector<std::string> labels_in(const Json& config);

/// Labels and pre-processing under tercel's keys, from the `config.json` of Transformers or timm
/// and from `preprocessor_config.json`. Either may be null.
Metadata metadata_from(const Json& config, const Json& preprocessor);

}  // namespace tercel::hub
