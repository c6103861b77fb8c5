#pragma once

#include <functional>
#include <memory>
#include <span>

#include "runtime/session.h"
#include "tercel/image.h"
#include "vision/recipe.h"

namespace tercel {

/// A run's outputs, and the place among them of one picture's results.
struct PictureResults {
  std::span<const Tensor> outputs;  ///< Good until the next run.
  Index index = 0;                  ///< In the batch.
  Index batch = 1;
  Frame frame;

  /// This picture's share of an output, flat.
  Tensor part(std::size_t output) const;
  std::vector<float> floats(std::size_t output) const { return part(output).to_vector<float>(); }
};

/// Runs a model on pictures of any size, for one thread.
class Pipeline {
 public:
  /// `extend`, if set, may add to the lowered graph and replace its outputs.
  Pipeline(LoadedModel& model, const Outline& outline, const Recipe& recipe, Index batch,
           const std::function<void(Graph&)>& extend = {});

  /// Hands `take` the results for each picture, in order.
  void run(std::span<const ImageView> images,
           const std::function<void(const ImageView&, const PictureResults&)>& take);

 private:
  std::vector<Tensor> compute();

  Recipe recipe_;
  std::size_t picture_input_;
  Session session_;
  std::vector<Tensor> other_inputs_;  ///< By position, with the picture's absent.
  PictureBatch batch_;
};

}  // namespace tercel
