#pragma once

#include "quantize/samples.h"
#include "quantize/scheme.h"
#include "runtime/session.h"

namespace tercel::quantize {

/// Runs a model on samples, and shows some of its tensors.
class Observer {
 public:
  using Look = std::function<void(const std::string& name, const Tensor& contents)>;

  /// Of `tensors`, the floats are shown. `like` gives the inputs'
  /// types.
  Observer(const Model& model, const Names& tensors, const Sample& like,
           std::shared_ptr<Backend> backend);

  /// The contents are FP32, and good until the next run.
  void run(const Sample& sample, const Look& look);

 private:
  Session session_;
};

}  // namespace tercel::quantize
