#pragma once

#include "cpu/layers/layer.h"
#include "runtime/quantized_problem.h"

namespace tercel::cpu {

inline constexpr Index word_bytes = 4;
inline constexpr Index widest_vector_bytes = 64;

/// Where the windows of some output pixels start.
struct WindowBlock {
  const Byte* a;
  const Index* row_offsets;
  Index rows;
};

/// The windows of a block of output pixels, as a product reads them.
class Windows {
 public:
  Windows(const ByteKernels& bytes, Spelling spelling, const QuantizedProblem& problem,
          const View& input, bool planar, Index block, ScratchPlan& plan)
      : bytes_(bytes),
        spelling_(spelling),
        rows_(problem.rows),
        columns_(problem.columns),
        channels_(problem.in_channels),
        element_bytes_(word_bytes / spelling.word_elements),
        input_(input),
        planar_(planar),
        offsets_(plan.reserve<Index>(block)) {
    if (!planar) {
      input_.strides[3] = pixel_stride(input, 1).value();
      input_.strides[2] = columns_.input * input_.strides[3];
      input_.strides[0] = rows_.input * input_.strides[2];
    }
    const auto is_inside = [](const WindowAxis& axis) {
      return axis.pad_begin == 0 && reach(axis, {0, axis.output}).end <= axis.input;
    };
    in_place_ = spelling.is_plain() && !planar && is_inside(rows_) && is_inside(columns_) &&
                channels_ / problem.groups % word_bytes == 0;
    width_ = reach(columns_, {0, columns_.output}).size();
    // Pixels that are a multiple of 1 KB apart would share a few sets of the cache.
    const Index pixel_bytes = round_up(channels_, word_bytes) * element_bytes_;
    pixel_stride_ =
        in_place_ ? input_.strides[3] : pixel_bytes + (pixel_bytes % 1024 == 0 ? 64 : 0);
    row_stride_ = in_place_ ? input_.strides[2] : width_ * pixel_stride_;
    if (!in_place_) {
      const Index height = reach(rows_, {0, ceil_div(block - 1, columns_.output) + 1}).size();
      band_ = plan.reserve<Byte>(height * row_stride_ + widest_vector_bytes);
      pixels_ = plan.reserve<Byte>(planar ? columns_.input * word_bytes : 0);
    }

    for (Index tap = 0; tap < problem.taps(); ++tap) {
      tap_offsets.push_back(tap / columns_.kernel * rows_.dilation * row_stride_ +
                            tap % columns_.kernel * columns_.dilation * pixel_stride_);
    }
    group_bytes = channels_ / problem.groups * element_bytes_;
  }

  /// For some pixels of one image, which is padded with the byte `zero`.
  WindowBlock locate(const Frame& frame, Index image, Range pixels, int zero,
                     Scratch scratch) const {
    const Byte* const source = frame.at<Byte>(input_) + image * input_.strides[0];
    const Index width = columns_.output;
    const Range rows = reach(rows_, {pixels.begin / width, (pixels.end - 1) / width + 1});
    if (!in_place_) fill_band(source, rows, zero, scratch);
    Index* const offsets = offsets_.in(scratch);
    const Index step = columns_.stride * pixel_stride_;
    Index start = 0;
    for (Index first = -(pixels.begin % width); first < pixels.size(); first += width) {
      const Index end = std::min(first + width, pixels.size());
      for (Index i = std::max<Index>(first, 0); i < end; ++i)
        offsets[i] = start + (i - first) * step;
      start += rows_.stride * row_stride_;
    }
    return {in_place_ ? source + rows.begin * row_stride_ : band_.in(scratch), offsets,
            pixels.size()};
  }

  std::vector<Index> tap_offsets;
  Index group_bytes;

 private:
  void fill_band(const Byte* image, Range rows, int zero, Scratch scratch) const {
    const Index left = std::min(columns_.pad_begin, width_);
    Byte* to = band_.in(scratch);
    if (!planar_ && width_ == 1 && left == 0 && rows.begin >= 0 && rows.end <= rows_.input) {
      return bytes_.spell(spelling_, {image + rows.begin * input_.strides[2], input_.strides[2]},
                          {to, row_stride_}, {rows.size(), channels_});
    }
    for (Index y = rows.begin; y < rows.end; ++y, to += row_stride_) {
      const Index count = y >= 0 && y < rows_.input ? std::min(columns_.input, width_ - left) : 0;
      pad(to, left, zero);
      pad(to + (left + count) * pixel_stride_, width_ - left - count, zero);
      if (count == 0) continue;
      const Byte* const row = image + y * input_.strides[2];
      const Rows<Byte> inside{to + left * pixel_stride_, pixel_stride_};
      if (planar_ && spelling_.is_plain()) {
        interleave(row, count, inside.data);
      } else if (planar_) {
        interleave(row, count, pixels_.in(scratch));
        bytes_.spell(spelling_, {pixels_.in(scratch), word_bytes}, inside, {count, word_bytes});
      } else {
        bytes_.spell(spelling_, {row, input_.strides[3]}, inside, {count, channels_});
      }
    }
  }

  void pad(Byte* to, Index pixels, int zero) const {
    const auto element = static_cast<std::int16_t>(zero - spelling_.input_bias);
    if (element_bytes_ == 1) {
      std::fill_n(to, pixels * pixel_stride_, static_cast<Byte>(element));
    } else {
      std::fill_n(reinterpret_cast<std::int16_t*>(to), pixels * pixel_stride_ / 2, element);
    }
  }

  void interleave(const Byte* row, Index count, Byte* pixels) const {
    if (input_.strides[3] == 1)
      return bytes_.interleave({row, input_.strides[1]}, pixels, {channels_, count});
    for (Index x = 0; x < count; ++x) {
      for (Index c = 0; c < channels_; ++c) {
        pixels[x * word_bytes + c] = row[x * input_.strides[3] + c * input_.strides[1]];
      }
    }
  }

  const ByteKernels& bytes_;
  Spelling spelling_;
  WindowAxis rows_;
  WindowAxis columns_;
  Index channels_;
  Index element_bytes_;
  View input_;
  bool planar_;
  bool in_place_;
  Index width_;  ///< Of the band.
  Index pixel_stride_;
  Index row_stride_;
  Slot<Index> offsets_;
  Slot<Byte> band_;
  Slot<Byte> pixels_;
};

}  // namespace tercel::cpu
