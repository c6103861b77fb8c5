#pragma once

// The files in which Transformers and timm state a model's classes and pre-processing.

#include <filesystem>
#include <string>
#include <vector>

#include "base/json.h"
#include "graph/model.h"

namespace tercel {

/// The classes' names in a `config.json`, each without the synonyms that ImageNet's have.
std::vector<std::string> labels_in(const Json& config);

/// Adds what `config.json` and `preprocessor_config.json` say to the metadata, under tercel's keys,
/// unless it has those already. Either may be null.
///
/// The model may be wanted for tensors alone, so what cannot be honoured is no error yet. The
/// reason goes under "tercel.refused.KEY", and stops whoever needs the setting KEY and is not given
/// it.
void add_configs(Model& model, const Json& config, const Json& preprocessor);

/// The same for those that lie beside a model's file, or beside its folder `onnx`.
void add_configs_beside(Model& model, const std::filesystem::path& file);

}  // namespace tercel
