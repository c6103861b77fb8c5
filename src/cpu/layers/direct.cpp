// Convolution as a matrix product whose rows are output pixels. The windows are seldom copied out:
// the product finds them through offsets, in the input itself or in a padded copy of a few rows.

#include "base/text.h"
#include "cpu/layers/layer.h"
#include "cpu/layers/tile_product.h"
#include "cpu/layers/weights.h"
#include "cpu/product.h"

namespace tercel::cpu {
namespace {

/// What a block should read and write, so that it and the next one fit in the L2 cache.
constexpr Index cached_floats = 32 << 10;

/// The strides of the padded copy. A planar input stays planar, which spares a transposition.
struct Band {
  Index rows = 0;
  Index columns = 0;
  Index row_stride = 0;
  Index pixel_stride = 0;
  Index channel_stride = 1;
  Index size = 0;
};

/// Whether to leave the weights where the model has them. A large layer of few pixels streams them
/// from memory once either way, and transposing them on the way saves holding them twice.
bool reads_model_weights(const ConvProblem& problem) {
  return problem.weights.dtype() == DType::f32 && problem.groups == 1 &&
         problem.output_pixels() <= 64 * problem.taps() && problem.weights.size() >= large_weights;
}

class Direct final : public Layer {
 public:
  Direct(const Target& target, const ConvProblem& problem, bool planar, const TileKernels* unit,
         ScratchPlan& plan)
      : micro_(target.micro),
        rows_(problem.rows),
        columns_(problem.columns),
        channels_(problem.in_channels),
        group_channels_(channels_ / problem.groups),
        depth_(problem.taps() * group_channels_),
        planar_(planar),
        in_place_(!planar && reads_single_pixels(rows_) && reads_single_pixels(columns_)),
        model_weights_(unit == nullptr && reads_model_weights(problem) ? problem.weights
                                                                       : Tensor()),
        block_(block_pixels(problem, unit != nullptr || model_weights_ ? 256 : 72)),
        multiplier_(micro_, depth_, block_, plan),
        row_offsets_(plan.reserve<Index>(block_)),
        bias_(padded_bias(micro_, problem)) {
    if (!in_place_) band_ = lay_out_band(problem.batch);
    // Widely dilated windows use so little of their band that copying them out is less work.
    // They go a pixel at a time, which costs twice as much as whole rows or more, and each row of a
    // window takes a call.
    constexpr Index floats_for_a_call = 64;
    const Band windows = lay_out_windows();
    gathers_ = !planar_ && 2 * windows.size + floats_for_a_call * windows.rows < band_.size;
    if (gathers_) band_ = windows;
    band_data_ = plan.reserve(band_.size);
    const std::vector<Index> taps = tap_offsets();
    if (unit != nullptr) {
      tiles_.emplace(target, *unit, problem,
                     filter_offsets(taps, group_channels_, band_.channel_stride), block_, plan);
    } else {
      pack(target, problem, taps);
    }
    const Index rate = unit != nullptr ? std::min(unit->rate, depth_ * 2) : 2 * micro_.lanes;
    division = {.units_per_strip = columns_.output,
                .block_units = block_,
                .slices = tiles_ ? tiles_->slices() : std::ssize(panels_),
                .unit_cost = ceil_div(depth_ * problem.out_channels, rate)};
  }

  std::string name() const override {
    const char* method = in_place_ ? "product" : "direct";
    return tiles_ ? text("{} ({})", method, tiles_->name()) : method;
  }

  Range input_rows(Range rows) const override { return reach(rows_, rows); }

  void compute(const Source& from, const Destination& to, Range pixels, Range slices,
               Scratch scratch) const override {
    Index* row_offsets = row_offsets_.in(scratch);
    float* band = band_data_.in(scratch);
    const float* a = in_place_  ? locate_in_input(from, pixels, row_offsets)
                     : gathers_ ? gather_windows(from, pixels, row_offsets, band)
                                : locate_in_band(from, pixels, row_offsets, band);
    if (!tiles_) return multiply(from, a, to, pixels, slices, scratch);
    const Destination block = moved(to, pixels.begin);
    tiles_->multiply({a, row_offsets, pixels.size(), group_channels_ * band_.channel_stride},
                     slices, scratch, [this, &block](Rows<float> sums, Range rows, Range channels) {
                       const Destination part = moved(block, rows.begin, channels.begin);
                       const Extent extent{rows.size(), channels.size()};
                       micro_.deliver(sums, &bias_[channels.begin], in_registers(part), extent);
                       finish_in_memory(micro_, part, extent);
                     });
  }

 private:
  void multiply(const Source& from, const float* a, const Destination& to, Range pixels,
                Range slices, Scratch scratch) const {
    const Range channels{panels_[slices.begin].channels.begin,
                         panels_[slices.end - 1].channels.end};
    Lookahead lookahead(multiplier_.tiles(pixels.size()) * slices.size());
    const Range next_pixels{pixels.end, pixels.end + pixels.size()};
    look_ahead_at_input(lookahead, from, next_pixels);
    if (pixels.size() * channels.size() <= cached_floats)
      look_ahead(lookahead, to, next_pixels, channels);

    const Destination sums = in_registers(to);
    for (Index slice = slices.begin; slice < slices.end; ++slice) {
      const Panel& panel = panels_[slice];
      Product product{.a = a + panel.group * group_channels_ * band_.channel_stride,
                      .row_offsets = row_offsets_.in(scratch),
                      .depth_offsets = depth_offsets_.data(),
                      .rows = pixels.size(),
                      .depth = depth_,
                      .columns = panel.channels.size(),
                      .initial = {&bias_[panel.channels.begin], 0},
                      .to = moved(sums, pixels.begin, panel.channels.begin),
                      .lookahead = &lookahead};
      if (model_weights_) {
        const float* filters = rows_of(model_weights_)[panel.channels.begin];
        multiplier_.multiply_filters(product, {filters, depth_}, scratch);
      } else {
        const Index size = depth_ * round_up(panel.channels.size(), micro_.lanes);
        product.b = weights_.begin() + panel.weights;
        product.upcoming = product.b + size;
        product.upcoming_size = std::min(size, weights_.end() - product.upcoming);
        multiplier_.multiply(product, scratch);
      }
    }
    finish_in_memory(micro_, moved(to, pixels.begin, channels.begin),
                     {pixels.size(), channels.size()});
  }

  static bool reads_single_pixels(const WindowAxis& axis) {
    const Range inputs = reach(axis, {0, axis.output});
    return axis.kernel == 1 && inputs.begin == 0 && inputs.end <= axis.input;
  }

  /// Enough pixels that streaming the weights costs little, and beyond that no more than keep
  /// their inputs and outputs in the L2 cache.
  Index block_pixels(const ConvProblem& problem, Index least) const {
    const Index inputs = channels_ * (in_place_ ? 1 : rows_.stride * columns_.stride);
    const Index pixels =
        std::clamp<Index>(cached_floats / (inputs + problem.out_channels), least, 384);
    // A band holds whole rows, so a block should use at least one.
    return std::min(in_place_ ? pixels : std::max(pixels, columns_.output),
                    problem.output_pixels());
  }

  Band lay_out_band(Index batch) const {
    const Index window = reach(rows_, {0, 1}).size();
    const Index output_rows = ceil_div(block_ - 1, columns_.output) + 1;
    const Index images = std::min(batch, ceil_div(output_rows - 1, rows_.output) + 1);
    Band band{.rows = output_rows * rows_.stride + images * window,
              .columns = reach(columns_, {0, columns_.output}).size()};
    band.pixel_stride = planar_ ? 1 : spread_stride(channels_);
    band.row_stride = band.columns * band.pixel_stride;
    band.channel_stride = planar_ ? spread_stride(band.rows * band.row_stride) : 1;
    band.size = planar_ ? channels_ * band.channel_stride : band.rows * band.row_stride;
    return band;
  }

  /// Each window as an image of its own, one under the other.
  Band lay_out_windows() const {
    Band band{.rows = block_ * rows_.kernel,
              .columns = columns_.kernel,
              .pixel_stride = spread_stride(channels_)};
    band.row_stride = band.columns * band.pixel_stride;
    band.size = band.rows * band.row_stride;
    return band;
  }

  std::vector<Index> tap_offsets() const {
    const Index down = band_.row_stride * (gathers_ ? 1 : rows_.dilation);
    const Index across = band_.pixel_stride * (gathers_ ? 1 : columns_.dilation);
    std::vector<Index> offsets;
    for (Index y = 0; y < rows_.kernel; ++y) {
      for (Index x = 0; x < columns_.kernel; ++x) offsets.push_back(y * down + x * across);
    }
    return offsets;
  }

  void pack(const Target& target, const ConvProblem& problem, std::span<const Index> taps) {
    auto [panels, words] = plan_panels(problem, micro_.panel_width, micro_.lanes, depth_);
    panels_ = std::move(panels);
    if (model_weights_) {
      depth_offsets_ = filter_offsets(taps, group_channels_, band_.channel_stride);
      return;
    }
    for (const Index tap : taps) {
      for (Index channel = 0; channel < group_channels_; ++channel) {
        depth_offsets_.push_back(tap + channel * band_.channel_stride);
      }
    }
    weights_ = Packed(target, problem, "direct", words, [&](float* packed) {
      std::vector<float> filters(depth_ * micro_.panel_width);
      for (const Panel& panel : panels_) {
        const Index count = panel.channels.size();
        const Index width = round_up(count, micro_.lanes);
        transpose_filters(micro_, problem, panel.channels, {filters.data(), count});
        for (Index tap = 0; tap < problem.taps(); ++tap) {
          micro_.copy({&filters[tap * count], problem.taps() * count},
                      {packed + panel.weights + tap * group_channels_ * width, width},
                      {group_channels_, count});
        }
      }
    });
  }

  /// Asks for about the input that these output pixels are the first to read.
  void look_ahead_at_input(Lookahead& lookahead, const Source& from, Range pixels) const {
    if (rows_.kernel < rows_.stride) return;
    const Index row = pixels.begin / columns_.output;
    const Index image = row / rows_.output;
    const Index y = reach(rows_, {0, row % rows_.output + 1}).end - rows_.stride;
    const Index area = rows_.stride * columns_.stride;
    const Index first = y * columns_.input + pixels.begin % columns_.output * area;
    if (planar_) {
      lookahead.add(from.row(image, 0) + first, from.channel_stride, channels_,
                    pixels.size() * area);
    } else {
      const Index begin = image * rows_.input * columns_.input + first;
      look_ahead(lookahead, from, {begin, begin + pixels.size() * area}, channels_);
    }
  }

  /// Calls `visit(image, y, columns)` for each output row that `pixels` touch.
  template <class Visit>
  void for_rows(Range pixels, Visit visit) const {
    const Index row = pixels.begin / columns_.output;
    Index image = row / rows_.output;
    Index y = row % rows_.output;
    for (Index start = row * columns_.output; start < pixels.end; start += columns_.output) {
      visit(image, y,
            Range{std::max<Index>(pixels.begin - start, 0),
                  std::min(pixels.end - start, columns_.output)});
      if (++y == rows_.output) y = 0, ++image;
    }
  }

  const float* locate_in_input(const Source& from, Range pixels, Index* offsets) const {
    const Index step = columns_.stride * from.pixel_stride;
    for_rows(pixels, [&](Index image, Index y, Range columns) {
      const Index start = from.row(image, y * rows_.stride) - from.data;
      for (Index x = columns.begin; x < columns.end; ++x) *offsets++ = start + x * step;
    });
    return from.data;
  }

  const float* locate_in_band(const Source& from, Range pixels, Index* offsets, float* band) const {
    const Index step = columns_.stride * band_.pixel_stride;
    Index filled = 0;  // Rows of the band.
    Index next = 0;    // The input row that follows them.
    for_rows(pixels, [&](Index image, Index y, Range columns) {
      const Range window = reach(rows_, {y, y + 1});
      next = filled == 0 || y == 0 ? window.begin : std::max(next, window.begin);
      for (; next < window.end; ++next) {
        copy_row(from, image, next, band + filled++ * band_.row_stride);
      }
      const Index start = (filled - window.size()) * band_.row_stride;
      for (Index x = columns.begin; x < columns.end; ++x) *offsets++ = start + x * step;
    });
    return band;
  }

  const float* gather_windows(const Source& from, Range pixels, Index* offsets, float* band) const {
    Rows<float> to{band, band_.pixel_stride};
    for_rows(pixels, [&](Index image, Index y, Range columns) {
      for (Index x = columns.begin; x < columns.end; ++x) {
        *offsets++ = to.data - band;
        const Range down = taps_within(rows_, y, {0, rows_.input});
        const Range across = taps_within(columns_, x, {0, columns_.input});
        const Index left = position_of(columns_, x, across.begin) * from.pixel_stride;
        for (Index tap = 0; tap < rows_.kernel; ++tap, to.data += band_.row_stride) {
          const Range inside = tap >= down.begin && tap < down.end ? across : Range{};
          std::fill(to[0], to[inside.begin], 0.0F);
          std::fill(to[inside.end], to[columns_.kernel], 0.0F);
          if (inside.size() == 0) continue;
          micro_.copy({from.row(image, position_of(rows_, y, tap)) + left,
                       columns_.dilation * from.pixel_stride},
                      {to[inside.begin], to.stride}, {inside.size(), channels_});
        }
      }
    });
    return band;
  }

  void copy_row(const Source& from, Index image, Index y, float* to) const {
    const Index left = std::min(columns_.pad_begin, band_.columns);
    const Index count =
        y >= 0 && y < rows_.input ? std::min(columns_.input, band_.columns - left) : 0;
    for (Index plane = 0; plane < (planar_ ? channels_ : 1); ++plane) {
      float* row = to + plane * band_.channel_stride;
      std::fill(row, row + left * band_.pixel_stride, 0.0F);
      std::fill(row + (left + count) * band_.pixel_stride, row + band_.row_stride, 0.0F);
    }
    if (count == 0) return;
    const float* row = from.row(image, y);
    to += left * band_.pixel_stride;
    if (planar_) {
      micro_.copy({row, from.channel_stride, from.pixel_stride}, {to, band_.channel_stride},
                  {channels_, count});
    } else {
      micro_.copy({row, from.pixel_stride}, {to, band_.pixel_stride}, {count, channels_});
    }
  }

  const Microkernels& micro_;
  WindowAxis rows_;
  WindowAxis columns_;
  Index channels_;
  Index group_channels_;
  Index depth_;
  bool planar_;
  bool in_place_;
  bool gathers_;
  Tensor model_weights_;  ///< If they are not packed.
  Index block_;
  Multiplier multiplier_;
  Slot<Index> row_offsets_;
  Band band_;
  Slot<float> band_data_;
  std::vector<Index> depth_offsets_;
  std::vector<Panel> panels_;
  std::vector<float> bias_;
  Packed weights_;
  std::optional<TileProduct> tiles_;  ///< Takes the place of the panels and their weights.
};

}  // namespace

std::unique_ptr<Layer> make_direct(const Target& target, const ConvProblem& problem, bool planar,
                                   ScratchPlan& plan) {
  const TileKernels* unit = TileProduct::suits(problem) ? target.tiles.bf16 : nullptr;
  return std::make_unique<Direct>(target, problem, planar, unit, plan);
}

}  // namespace tercel::cpu
