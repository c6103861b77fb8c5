#pragma once

#include "vision/heads/head.h"

namespace tercel {

/// What turns a classifier's outputs into scores, unless its graph does.
enum class Scoring : std::uint8_t { softmax, sigmoid, raw };

Scoring parse_scoring(std::string_view name);

Decoding decode_classes(HeadBuilder& builder);

}  // namespace tercel
