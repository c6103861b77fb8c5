#pragma once

#include "cpu/layers/weights.h"
#include "runtime/quantized_problem.h"

namespace tercel::cpu {

/// For each panel, the steps of the depth whose weights are too large for a product of bytes. Such
/// a step is taken in equal parts, and is listed in order once for each part after its first.
using ExtraSteps = std::vector<std::vector<Index>>;

/// None for a `dot` that takes 16 bits.
ExtraSteps find_extra_steps(const ByteKernels& bytes, const QuantizedProblem& problem,
                            const ByteDot& dot);

/// The extra steps for each of the others.
double share_of(const ExtraSteps& extra, const QuantizedProblem& problem);

/// Weights as a ByteProduct reads them: [panel][tap][word of input channels][filter].
class WordWeights {
 public:
  /// A panel's `extra` steps follow its others.
  WordWeights(const Target& target, const QuantizedProblem& problem, Index word_elements,
              const ExtraSteps& extra = {});

  const std::vector<Panel>& panels() const { return panels_; }

  const std::uint32_t* of(const Panel& panel) const {
    return reinterpret_cast<const std::uint32_t*>(packed_.begin()) + panel.weights;
  }

 private:
  std::vector<Panel> panels_;
  Packed packed_;
};

}  // namespace tercel::cpu
