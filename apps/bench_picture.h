#pragma once

#include "model_flags.h"
#include "tercel/predictor.h"

namespace tercel::cli {

/// Prints what pre- and post-processing add to a network's own time, for a decoded picture.
int bench_picture(ModelFlags flags, const PredictorOptions& options, const std::string& file,
                  double duration);

}  // namespace tercel::cli
