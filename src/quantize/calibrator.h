#pragma once

#include "engine/runner.h"
#include "quantize/qdq.h"
#include "quantize/quantize.h"

namespace tercel::quantize {

struct Sensitivity {
  std::string name;
  double error = 0;  ///< With this layer alone in integers.
};

/// Measures a standardised model on the CPU. It keeps histograms and a few of the samples, so its
/// memory does not grow with their number. Its arguments must outlive it.
class Calibrator {
 public:
  Calibrator(const Model& model, Names layers, const Samples& samples, const Calibration& options);

  const Parameters& parameters() const { return parameters_; }
  TensorTypes input_types() const { return types_of(kept_.front().inputs); }
  Cache cache() const;

  /// See Report::error.
  double error_with(const Names& layers);

  /// The worst first.
  std::vector<Sensitivity> rank_layers();

 private:
  struct Kept {
    Sample inputs;
    std::map<std::string, Tensor> probes;
  };

  void gather_histograms(const Samples& samples);
  void choose_grids();
  void quantize_layers();
  double error_on(std::span<const Kept> kept, const Names& layers,
                  const std::shared_ptr<Backend>& backend, std::string_view task) const;
  std::shared_ptr<Backend> new_backend() const;
  void report(std::string_view task, std::size_t done, std::size_t total) const;

  const Model& model_;
  const Calibration& options_;
  Names layers_;
  Names probes_;
  std::vector<Names> groups_;
  std::map<std::string, Histogram> histograms_;
  std::vector<Kept> kept_;
  Parameters parameters_;
};

}  // namespace tercel::quantize
