#include "cpu/quantized/byte_multiplier.h"

#include "cpu/layers/tile_product.h"
#include "cpu/quantized/word_weights.h"

namespace tercel::cpu {
namespace {

class BytesInTiles final : public ByteMultiplier {
 public:
  explicit BytesInTiles(const Target& target) : bytes_(target.bytes), unit_(*target.tiles.bytes) {}

  const char* name() const override { return unit_.name; }
  Spelling spelling() const override { return {}; }
  Index slices() const override { return tiles_->slices(); }

  void pack(const Target& target, const QuantizedProblem& problem, const Windows& windows,
            Index most_rows, ScratchPlan& plan) override {
    group_bytes_ = windows.group_bytes;
    tiles_ = std::make_unique<TileProduct>(target, unit_, problem,
                                           filter_offsets(windows.tap_offsets, group_bytes_, 1),
                                           most_rows, plan);
  }

  void multiply(const WindowBlock& block, const Requantization& to, Range slices,
                Scratch scratch) const override {
    tiles_->multiply({block.a, block.row_offsets, block.rows, group_bytes_}, slices, scratch,
                     [this, &to](Rows<float> sums, Range rows, Range channels) {
                       bytes_.requantize(sums, to.moved(rows.begin, channels.begin),
                                         {rows.size(), channels.size()});
                     });
  }

 private:
  const ByteKernels& bytes_;
  const TileKernels& unit_;
  Index group_bytes_ = 0;
  std::unique_ptr<TileProduct> tiles_;
};

class BytesInVectors final : public ByteMultiplier {
 public:
  BytesInVectors(const Target& target, const ByteDot& dot, ExtraSteps extra)
      : bytes_(target.bytes), dot_(dot), extra_(std::move(extra)) {}

  const char* name() const override { return dot_.name; }
  Spelling spelling() const override { return dot_.spelling; }
  Index slices() const override { return std::ssize(weights_->panels()); }

  void pack(const Target& target, const QuantizedProblem& problem, const Windows& windows,
            Index /*most_rows*/, ScratchPlan& plan) override {
    weights_ = std::make_unique<WordWeights>(target, problem, dot_.spelling.word_elements, extra_);
    sums_ = plan.reserve(waiting_rows * waiting_columns);
    group_bytes_ = windows.group_bytes;
    for (const Index tap : windows.tap_offsets) {
      for (Index i = 0; i < group_bytes_; i += word_bytes) depth_offsets_.push_back(tap + i);
    }
    extra_offsets_ = extra_;
    extra_offsets_.resize(slices());
    for (std::vector<Index>& steps : extra_offsets_) {
      for (Index& step : steps) step = depth_offsets_[step];
    }
  }

  void multiply(const WindowBlock& block, const Requantization& to, Range slices,
                Scratch scratch) const override {
    const std::vector<Panel>& panels = weights_->panels();
    const Rows<float> sums{sums_.in(scratch), waiting_columns};
    const Index passes = ceil_div(block.rows, waiting_rows);
    while (slices.size() > 0) {
      const Range together = finished_together(slices);
      const Range channels{panels[together.begin].channels.begin,
                           panels[together.end - 1].channels.end};
      // Each product fetches its share of the weights that follow these panels'.
      ByteProduct product{
          .depth_offsets = depth_offsets_.data(),
          .depth = std::ssize(depth_offsets_),
          .upcoming = weights_->of(panels[together.end - 1]) + words_of(together.end - 1),
          .upcoming_words = ceil_div(words_of(together.begin), passes)};
      for (Index pass = 0; pass < passes; ++pass) {
        const Range rows = Range{0, block.rows}.part(pass, passes);
        const Requantization part = to.moved(rows.begin, channels.begin);
        product.row_offsets = block.row_offsets + rows.begin;
        product.rows = rows.size();
        product.touched_next[0] = part.bytes;
        product.touched_next[1] = part.residual;
        for (Index slice = together.begin; slice < together.end; ++slice) {
          product.sums = {sums.data + panels[slice].channels.begin - channels.begin, sums.stride};
          if (part.floats.data != nullptr) {
            product.touched_next[0] = {
                reinterpret_cast<const Byte*>(part.floats.data + (product.sums.data - sums.data)),
                part.floats.stride * Index{sizeof(float)}};
          }
          multiply_panel(block.a, slice, product);
          product.upcoming += product.upcoming_words;
          product.touched_next[0] = product.touched_next[1] = {};
        }
        bytes_.requantize(sums, part, {rows.size(), channels.size()});
      }
      slices.begin = together.end;
    }
  }

 private:
  // Sums wait in the L1 cache until they make whole cache lines of bytes.
  static constexpr Index waiting_rows = 60;
  static constexpr Index waiting_columns = 64;

  /// The first of `slices`, as many as have room for their sums, which are written in whole
  /// vectors.
  Range finished_together(Range slices) const {
    const auto channels = [&](Index slice) { return weights_->panels()[slice].channels; };
    Index end = slices.begin + 1;
    while (end < slices.end &&
           channels(end).begin + width_of(end) <= channels(slices.begin).begin + waiting_columns) {
      ++end;
    }
    return {slices.begin, end};
  }

  Index width_of(Index slice) const {
    return round_up(weights_->panels()[slice].channels.size(), bytes_.lanes);
  }
  Index words_of(Index slice) const {
    return (std::ssize(depth_offsets_) + std::ssize(extra_offsets_[slice])) * width_of(slice);
  }

  void multiply_panel(const Byte* a, Index slice, ByteProduct& product) const {
    const Panel& panel = weights_->panels()[slice];
    product.a = a + panel.group * group_bytes_;
    product.columns = panel.channels.size();
    product.extra_offsets = extra_offsets_[slice].data();
    product.extra_depth = std::ssize(extra_offsets_[slice]);
    product.b = weights_->of(panel);
    dot_.multiply(product);
  }

  const ByteKernels& bytes_;
  const ByteDot& dot_;
  ExtraSteps extra_;
  Slot<float> sums_;
  Index group_bytes_ = 0;
  std::vector<Index> depth_offsets_;
  std::vector<std::vector<Index>> extra_offsets_;  ///< For each panel.
  std::unique_ptr<WordWeights> weights_;
};

}  // namespace

std::unique_ptr<ByteMultiplier> make_byte_multiplier(const Target& target,
                                                     const QuantizedProblem& problem) {
  if (target.tiles.bytes != nullptr && problem.weights.dtype() == DType::i8 &&
      TileProduct::suits(problem)) {
    return std::make_unique<BytesInTiles>(target);
  }
  if (target.dots.saturating != nullptr) {
    // A step of the saturating product takes about five sixths of the exact one's time.
    ExtraSteps extra = find_extra_steps(target.bytes, problem, *target.dots.saturating);
    if (share_of(extra, problem) <= 1.0 / 6)
      return std::make_unique<BytesInVectors>(target, *target.dots.saturating, std::move(extra));
  }
  const ByteDot& exact = *target.dots.exact;
  return std::make_unique<BytesInVectors>(target, exact,
                                          find_extra_steps(target.bytes, problem, exact));
}

}  // namespace tercel::cpu
