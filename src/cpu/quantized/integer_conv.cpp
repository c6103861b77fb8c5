// Convolution as a product of integers whose rows are output pixels. As in layers/direct.cpp, the
// product finds the windows through offsets, in the input itself or in a padded copy of a few rows.

#include <numeric>

#include "base/text.h"
#include "cpu/layers/weights.h"
#include "cpu/quantized/kernels.h"
#include "cpu/quantized/windows.h"
#include "ops/conv.h"

namespace tercel::cpu {
namespace {

/// A 1x1 layer needs no rows: its batch is one image, a pixel wide.
QuantizedProblem without_rows(QuantizedProblem problem, bool planar) {
  if (!problem.is_one_by_one() || planar) return problem;
  problem.rows = {.input = problem.output_pixels(), .output = problem.output_pixels()};
  problem.columns = {};
  problem.batch = 1;
  return problem;
}

/// Enough pixels that streaming the weights costs little, and no more than stay in the L2 cache.
Index pixels_in_block(const ConvProblem& problem) {
  const Index pixels =
      std::clamp<Index>((192 << 10) / (problem.in_channels + problem.out_channels), 96, 768);
  return std::min(std::max(pixels, 2 * problem.columns.output),
                  problem.rows.output * problem.columns.output);
}

ByteDestination destination_of(const Node& node, QuantizedProblem problem, int input_bias) {
  problem.grids.input.zero -= input_bias;
  auto [scales, shifts] = problem.calibration();
  return {node, problem.epilogue, problem.grids, std::move(scales), std::move(shifts)};
}

class IntegerConv final : public CpuKernel {
 public:
  IntegerConv(const Target& target, const Node& node, const QuantizedProblem& problem, bool planar)
      : bytes_(target.bytes),
        images_(problem.batch),
        area_(problem.rows.output * problem.columns.output),
        windows_(bytes_, problem, node.input(data_input)->view.value(), planar,
                 pixels_in_block(problem), scratch_plan),
        to_(destination_of(node, problem, bytes_.input_bias)),
        blocks_(ceil_div(area_, pixels_in_block(problem))) {
    pack(target, problem);
    // With a block or two for each thread, they would all stream the same weights for few pixels.
    constexpr Index least_task_products = 1 << 20;
    const Index threads = std::clamp<Index>(
        problem.output_pixels() * problem.weights.size() / least_task_products, 1, target.threads);
    if (images_ * blocks_ < 2 * threads) {
      parts_ = std::min(threads / std::gcd(threads, images_ * blocks_), std::ssize(panels_));
    }
    blocks_ = std::min(round_up(blocks_, threads / std::gcd(threads, images_ * parts_)), area_);
  }

  std::string name() const override { return text("integers ({})", bytes_.name); }

  void run(const Frame& frame) const override {
    const Requantization to = to_.in(frame);
    frame.for_each(images_ * blocks_ * parts_, [&](Index task, Scratch scratch) {
      const Index image = task / blocks_ % images_;
      const Range pixels = Range{0, area_}.part(task % blocks_, blocks_);
      const Range panels = Range{0, std::ssize(panels_)}.part(task / blocks_ / images_, parts_);
      ByteProduct whole{.depth_offsets = windows_.depth_offsets.data(),
                        .depth = std::ssize(windows_.depth_offsets)};
      windows_.locate(frame, image, pixels, scratch, whole);
      for (const Panel& panel : std::span(panels_).subspan(panels.begin, panels.size())) {
        ByteProduct product = whole;
        product.a += panel.group * windows_.group_bytes;
        product.columns = panel.channels.size();
        product.b = reinterpret_cast<const std::uint32_t*>(weights_.begin()) + panel.weights;
        product.to = to.moved(image * area_ + pixels.begin, panel.channels.begin);
        bytes_.multiply(product);
      }
    });
  }

 private:
  void pack(const Target& target, const QuantizedProblem& problem) {
    auto [panels, words] =
        plan_panels(problem, bytes_.panel_width, bytes_.lanes, std::ssize(windows_.depth_offsets));
    panels_ = std::move(panels);
    weights_ = Packed(target, problem, text("integers {}", bytes_.name), words, [&](float* packed) {
      for (const Panel& panel : panels_) {
        bytes_.word_elements == 4 ? pack_panel<std::int8_t>(problem, panel, packed)
                                  : pack_panel<std::int16_t>(problem, panel, packed);
      }
    });
  }

  template <class Element>
  void pack_panel(const QuantizedProblem& problem, const Panel& panel, void* packed) const {
    constexpr Index in_word = word_bytes / sizeof(Element);
    const Index inputs = problem.in_channels / problem.groups;
    const Index taps = problem.taps();
    const Index row = round_up(panel.channels.size(), bytes_.lanes) * in_word;
    const Index tap_stride = ceil_div(inputs, in_word) * row;
    const std::int8_t* from =
        problem.weights.values<std::int8_t>().data() + panel.channels.begin * inputs * taps;
    for (Index column = 0; column < panel.channels.size(); ++column) {
      Element* const filter = static_cast<Element*>(packed) + (panel.weights + column) * in_word;
      for (Index input = 0; input < inputs; ++input) {
        Element* const to = filter + input / in_word * row + input % in_word;
        for (Index tap = 0; tap < taps; ++tap) to[tap * tap_stride] = Element{*from++};
      }
    }
  }

  const ByteKernels& bytes_;
  Index images_;
  Index area_;  ///< Of an output image.
  Windows windows_;
  ByteDestination to_;
  Index blocks_;     ///< Of pixels, in an image.
  Index parts_ = 1;  ///< Of the channels.
  std::vector<Panel> panels_;
  Packed weights_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_integer_conv(const Target& target, const Node& node) {
  const QuantizedProblem problem = QuantizedProblem::of(node).value();
  const bool planar = !pixel_stride(node.input(data_input)->view.value(), 1);
  return std::make_unique<IntegerConv>(target, node, without_rows(problem, planar), planar);
}

}  // namespace tercel::cpu
