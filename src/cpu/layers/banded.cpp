// Runs a chain of layers over a few rows at a time. Each task makes a strip of the last layer's
// output, and pulls the rows that it needs through a small ring behind each earlier layer. Rows at
// the edge of a strip are computed by both neighbours, which is cheaper than sharing them.

#include <array>

#include "base/text.h"
#include "cpu/layers/stage.h"

namespace tercel::cpu {
namespace {

constexpr std::size_t most_stages = 4;

/// A band has at least this many of the last layer's pixels, so that its products stay efficient.
constexpr Index least_band_pixels = 48;

struct Ring {
  Index rows = 0;
  Index pixel_stride = 0;
  Slot<float> data;
};

class BandedLayers final : public CpuKernel {
 public:
  BandedLayers(const Target& target, Chain chain) {
    assert(chain.size() <= most_stages);
    for (const Node* node : chain) stages_.emplace_back(target, *node, scratch_plan);
    const Stage& last = stages_.back();
    band_rows_ = std::min(ceil_div(least_band_pixels, last.width), last.height);
    strips_ = std::min(ceil_div(target.threads, last.images), last.height);
    // Where edges cost little, more strips let a fast core relieve a slow one.
    if (target.threads > 1) strips_ *= std::clamp<Index>(last.height / (14 * strips_), 1, 4);

    rings_.resize(stages_.size() - 1);
    Index rows = band_rows_;
    for (std::size_t i = rings_.size(); i-- > 0;) {
      const Stage& writer = stages_[i];
      // The writer works in whole strips, which may start before those rows and end after them.
      const Index step = writer.layer().division.strip_rows;
      rows = round_up(most_input_rows(stages_[i + 1], rows) + step - 1, step);
      const Index stride = spread_stride(round_up(writer.channels, target.micro.lanes));
      rings_[i] = {rows, stride, scratch_plan.reserve(rows * writer.width * stride)};
    }
  }

  std::string name() const override {
    std::vector<std::string> names(stages_.size());
    std::ranges::transform(stages_, names.begin(), [](auto& it) { return it.layer().name(); });
    return join(names, " + ");
  }

  void run(const Frame& frame) const override {
    frame.for_each(stages_.back().images * strips_, [&](Index task, Scratch scratch) {
      const Range rows = Range{0, stages_.back().height}.part(task % strips_, strips_);
      Strip strip = start_strip(frame, task / strips_, rows, scratch);
      for (Index y = rows.begin; y < rows.end; y += band_rows_) {
        make(strip, stages_.size() - 1, {y, std::min(y + band_rows_, rows.end)}, scratch);
      }
    });
  }

 private:
  /// One stage's progress through a strip. Its image is numbered 0.
  struct Cursor {
    Source from;
    Destination to;
    Index first_row;
    Index next_row;
  };
  using Strip = std::array<Cursor, most_stages>;

  static Index most_input_rows(const Stage& reader, Index rows) {
    Index most = 0;
    for (Index y = 0; y < reader.height; ++y) {
      const Range outputs{y, std::min(y + rows, reader.height)};
      most = std::max(most, reader.layer().input_rows(outputs).size());
    }
    return most;
  }

  /// The whole strips of a stage's output that cover the real rows among `rows`.
  Range covering(std::size_t index, Range rows) const {
    const Stage& stage = stages_[index];
    const Index step = stage.layer().division.strip_rows;
    return {std::clamp<Index>(rows.begin, 0, stage.height) / step * step,
            std::min(round_up(std::max<Index>(rows.end, 0), step), stage.height)};
  }

  Strip start_strip(const Frame& frame, Index image, Range rows, Scratch scratch) const {
    Strip strip{};
    for (std::size_t i = stages_.size(); i-- > 0;) {
      const Stage& stage = stages_[i];
      rows = covering(i, rows);
      strip[i] = {stage.source(frame), stage.destination(frame), rows.begin, rows.begin};
      if (i < rings_.size()) {
        const Ring& ring = rings_[i];
        strip[i].to.output = {ring.data.in(scratch), ring.pixel_stride};
        strip[i].to.is_cached = true;
        strip[i + 1].from = {.data = ring.data.in(scratch),
                             .row_stride = stage.width * ring.pixel_stride,
                             .pixel_stride = ring.pixel_stride,
                             .ring_rows = ring.rows,
                             .first_row = rows.begin};
      }
      const Destination to = moved(strip[i].to, image * stage.height * stage.width);
      strip[i].to.residual = to.residual;
      if (i == rings_.size()) strip[i].to.output = to.output;
      rows = stage.layer().input_rows(rows);
    }
    strip[0].from.data = strip[0].from.row(image, 0);
    return strip;
  }

  /// Has a stage make those of `rows` that it has not made yet.
  void make(Strip& strip, std::size_t index, Range rows, Scratch scratch) const {
    const Stage& stage = stages_[index];
    Cursor& cursor = strip[index];
    rows = covering(index, rows);
    rows.begin = std::max(rows.begin, cursor.next_row);
    if (rows.size() <= 0) return;
    if (index > 0) make(strip, index - 1, stage.layer().input_rows(rows), scratch);
    cursor.next_row = rows.end;
    if (index == rings_.size()) return compute(stage, cursor.from, cursor.to, rows, scratch);

    const Index ring_rows = rings_[index].rows;
    while (rows.size() > 0) {
      const Index lap_start = rows.begin - (rows.begin - cursor.first_row) % ring_rows;
      const Index end = std::min(rows.end, lap_start + ring_rows);
      Destination to = cursor.to;
      to.output.data = to.output[-lap_start * stage.width];
      compute(stage, cursor.from, to, {rows.begin, end}, scratch);
      rows.begin = end;
    }
  }

  static void compute(const Stage& stage, const Source& from, const Destination& to, Range rows,
                      Scratch scratch) {
    const Division& division = stage.layer().division;
    const Range units{rows.begin / division.strip_rows * division.units_per_strip,
                      ceil_div(rows.end, division.strip_rows) * division.units_per_strip};
    const Index blocks = ceil_div(units.size(), division.block_units);
    for (Index block = 0; block < blocks; ++block) {
      stage.layer().compute(from, to, units.part(block, blocks), {0, division.slices}, scratch);
    }
  }

  std::vector<Stage> stages_;
  std::vector<Ring> rings_;  ///< After each stage but the last.
  Index band_rows_;
  Index strips_;  ///< In one image.
};

}  // namespace

std::unique_ptr<CpuKernel> compile_banded(const Target& target, Chain chain) {
  return std::make_unique<BandedLayers>(target, chain);
}

}  // namespace tercel::cpu
