#pragma once

#include "cpu/pictures.h"
#include "vision/recipe.h"

namespace tercel {

/// Fits pictures into a rectangle with black margins, using the kernels of pre-processing.
class Scaler {
 public:
  Scaler(int width, int height, Fit fit = Fit::letterbox);

  /// Fills the rectangle of `target` that starts at `left` and `top`. Returns where in that
  /// rectangle the picture lies.
  Frame paste(const ImageView& image, Image& target, int left, int top);

 private:
  Recipe recipe_;
  PictureBatch batch_;
  ThreadPool this_thread_{1};
  cpu::PictureInput input_;
};

}  // namespace tercel
