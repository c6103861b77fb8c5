#pragma once

// Turns a prepared floating-point model into standard QDQ ONNX, in place. It stays prepared, and
// keeps the types of its inputs and outputs. docs/int8.md describes the result.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "quantize/cache.h"
#include "quantize/histogram.h"
#include "quantize/samples.h"

namespace tercel::quantize {

struct Calibration {
  Method method = Method::least_error;
  bool symmetric = false;  ///< Whether all zero points are 0, as TensorRT demands.
  double max_error = 0.1;  ///< See Report::error.
  bool fills_cache = false;
  int threads = 0;
  std::function<void(std::string_view task, std::size_t done, std::size_t total)> on_progress;
};

struct FloatLayer {
  std::string node;
  std::string reason;
  double error = 0;  ///< With it alone in integers, if that is the reason.
};

struct Report {
  std::size_t layers = 0;                ///< Convolutions and products with weights.
  std::vector<FloatLayer> float_layers;  ///< The most sensitive first.

  /// Against the original, ahead of any softmax and box decoding: the RMS error over the standard
  /// deviation. Empty without samples, as is the next.
  std::optional<double> error;
  std::optional<double> error_with_all_layers;

  TensorTypes inputs;  ///< Those of the samples.
  Cache cache;         ///< If it was asked for.
};

/// Measures ranges, corrects biases, and keeps the most sensitive layers in floating point.
Report from_samples(Model& model, const Samples& samples, const Calibration& options);

/// With the ranges of a TensorRT calibration cache. Layers that it lacks stay in floating point.
Report from_cache(Model& model, const std::filesystem::path& cache);

/// For timing alone: the results mean nothing, and the model's metadata says so.
void with_made_up_ranges(Model& model);

}  // namespace tercel::quantize
