#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/loaded_model.h"

namespace tercel::quantize {

/// A tensor for each of a model's inputs.
using Sample = std::vector<Tensor>;

/// What a model is calibrated on. They are read one at a time, and all have the same types.
struct Samples {
  /// Takes a sample, and how many of the files have been read.
  using Take = std::function<void(const Sample& sample, std::size_t files_done)>;

  std::size_t files = 0;
  std::string description;  ///< "100 pictures; assuming --fit stretch".
  std::function<void(const Take& take)> read;
  std::vector<std::string> sources;  ///< The files that `read` will open.
};

/// The .npy files in or below `source` if there are any, else its pictures, with the model's own
/// pre-processing. A picture that cannot be read is left out, with a note. `model` must outlive the
/// result.
Samples find_samples(LoadedModel& model, const std::filesystem::path& source);

/// The same for a video's frames, as picture files in memory, which must outlive the result too.
Samples from_frames(LoadedModel& model, const std::vector<std::vector<std::uint8_t>>& frames);

}  // namespace tercel::quantize
