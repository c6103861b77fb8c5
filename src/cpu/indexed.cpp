// Gather and Scatter.

#include "ops/indexed.h"

#include "cpu/kernels.h"
#include "cpu/walk.h"
#include "ops/integer_functions.h"
#include "ops/pointwise.h"

namespace tercel::cpu {
namespace {

/// Reads a run of indices as offsets along their axis. One that is outside becomes the first.
void read_offsets(const Frame& frame, const Run& indices, const Gather::Source& axis,
                  Index* offsets) {
  const Index* next = indices.integers(offsets);
  const Index length = axis.length;  // Copies are known not to change when an offset does.
  const Index stride = axis.stride;
  bool is_outside = false;
  for (Index& offset : std::span(offsets, indices.count)) {
    const Index index = index_from_front(*next++, length);
    is_outside |= index < 0;
    offset = std::max<Index>(index, 0) * stride;
  }
  if (is_outside) frame.fault = Fault::index_outside;
}

template <class To, class From>
class GatherKernel final : public CpuKernel {
 public:
  GatherKernel(const Target& target, const Node& node)
      : output_(node.output()->view.value()),
        data_(node.input(0)->view.value()),
        indices_(node.input(1)->view.value()),
        source_(node.as<Gather>()->source(data_, output_.shape)),
        walk_(target, {output_, source_.starts, indices_.broadcast_to(output_.shape)}) {}

  std::string name() const override { return "gather"; }

  void run(const Frame& frame) const override {
    if (walk_.stride(2) == 0) return gather_rows(frame);
    const Index to_step = walk_.stride(0);
    const Index from_step = walk_.stride(1);
    walk_.for_runs(frame, [&](const Walk::Starts& starts, Index count, Scratch /*unused*/) {
      const Run indices(frame, indices_, starts[2], walk_.stride(2), count);
      To* to = frame.at<To>(output_) + starts[0];
      const From* from = frame.at<From>(data_) + starts[1];
      RunBuffer<Index> spare;
      const std::span positions(indices.integers(spare.data()), count);
      if (!gather(positions, {from, from_step}, {to, to_step})) {
        frame.fault = Fault::index_outside;
      }
    });
  }

 private:
  /// Where one index serves a whole run.
  void gather_rows(const Frame& frame) const {
    const Index to_step = walk_.stride(0);
    const Index from_step = walk_.stride(1);
    const Walk::Starts down{walk_.row_stride(0), walk_.row_stride(1), walk_.row_stride(2)};
    walk_.for_blocks(frame, [&](const Walk::Starts& corner, Extent extent, Scratch /*unused*/) {
      RunBuffer<Index> offsets;
      for (Index row = 0; row < extent.rows; ++row) {
        if (row % Walk::longest_run == 0) {
          const Run indices(frame, indices_, corner[2] + row * down[2], down[2],
                            std::min(Walk::longest_run, extent.rows - row));
          read_offsets(frame, indices, source_, offsets.data());
        }
        To* to = frame.at<To>(output_) + corner[0] + row * down[0];
        const From* from =
            frame.at<From>(data_) + corner[1] + row * down[1] + offsets[row % Walk::longest_run];
        if (std::is_same_v<To, From> && to_step == 1 && from_step == 1) {
          std::copy_n(reinterpret_cast<const To*>(from), extent.columns, to);
          continue;
        }
        for (Index i = 0; i < extent.columns; ++i)
          to[i * to_step] = convert<To>(from[i * from_step]);
      }
    });
  }

  /// Whether every index was inside its axis. One that is not is taken as the first.
  bool gather(std::span<const Index> indices, Rows<const From> from, Rows<To> to) const {
    const Index length = source_.length;
    const Index stride = source_.stride;
    bool are_inside = true;
    for (Index index : indices) {
      if (static_cast<std::size_t>(index) >= static_cast<std::size_t>(length)) [[unlikely]] {
        index = index_from_front(index, length);
        are_inside = are_inside && index >= 0;
        index = std::max<Index>(index, 0);
      }
      *to.data = convert<To>(from.data[index * stride]);
      from.data = from[1];
      to.data = to[1];
    }
    return are_inside;
  }

  View output_;
  View data_;
  View indices_;
  Gather::Source source_;
  Walk walk_;
};

/// Threads share the lines, and each line takes its updates in order.
template <class T>
class ScatterKernel final : public CpuKernel {
 public:
  ScatterKernel(const Target& target, const Node& node)
      : micro_(target.micro),
        op_(*node.as<Scatter>()),
        output_(node.output()->view.value()),
        data_(node.input(0)->view.value()),
        indices_(node.input(1)->view.value()),
        updates_(node.input(2)->view.value()),
        everything_(target, {output_, data_}),
        lines_(target,
               {output_.sliced(op_.axis, 0, 1), indices_.sliced(op_.axis, 0, 1),
                updates_.sliced(op_.axis, 0, 1)},
               updates_.shape[op_.axis]) {}

  std::string name() const override { return "scatter"; }

  void run(const Frame& frame) const override {
    T* const output = frame.at<T>(output_);
    everything_.for_runs(frame, [&](const Walk::Starts& starts, Index count, Scratch /*unused*/) {
      const T* from = frame.at<T>(data_) + starts[1];
      if (everything_.stride(0) == 1 && everything_.stride(1) == 1)
        return void(std::copy_n(from, count, output + starts[0]));
      for (Index i = 0; i < count; ++i)
        output[starts[0] + i * everything_.stride(0)] = from[i * everything_.stride(1)];
    });

    const Gather::Source axis{{}, output_.shape[op_.axis], output_.strides[op_.axis]};
    const bool shares_index = lines_.stride(1) == 0;
    const Index to_step = lines_.stride(0);
    const Index from_step = lines_.stride(2);
    lines_.for_runs(frame, [&](const Walk::Starts& starts, Index count, Scratch /*unused*/) {
      RunBuffer<Index> offsets;
      for (Index step = 0; step < updates_.shape[op_.axis]; ++step) {
        const Run indices(frame, indices_, starts[1] + step * indices_.strides[op_.axis],
                          lines_.stride(1), shares_index ? 1 : count);
        read_offsets(frame, indices, axis, offsets.data());
        const T* updates = frame.at<T>(updates_) + starts[2] + step * updates_.strides[op_.axis];
        if (shares_index && to_step == 1 && from_step == 1 &&
            update_row(output + starts[0] + offsets[0], updates, count)) {
          continue;
        }
        const auto each = [&](auto combine) {
          for (Index i = 0; i < count; ++i) {
            T& element = output[starts[0] + i * to_step + offsets[shares_index ? 0 : i]];
            element = combine(element, updates[i * from_step]);
          }
        };
        if (!op_.reduction) {
          each([](T /*old*/, T update) { return update; });
        } else if (*op_.reduction == BinaryKind::add) {
          each([](T old, T update) { return reduced(BinaryKind::add, old, update); });
        } else {
          each([kind = *op_.reduction](T old, T update) { return reduced(kind, old, update); });
        }
      }
    });
  }

 private:
  /// False if there is no quicker way than one by one.
  bool update_row(T* row, const T* updates, Index count) const {
    if (!op_.reduction) {
      std::copy_n(updates, count, row);
    } else if constexpr (std::is_same_v<T, float>) {
      micro_.binary(*op_.reduction, Rows<float>{row}, Rows<const float>{updates}, {row},
                    {1, count});
    } else {
      return false;
    }
    return true;
  }

  static T reduced(BinaryKind kind, T old, T update) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(apply_to_integers<Index>(kind, old, update));
    } else {
      return kind == BinaryKind::add ? old + update : static_cast<T>(apply(kind, old, update));
    }
  }

  const Microkernels& micro_;
  Scatter op_;
  View output_;
  View data_;
  View indices_;
  View updates_;
  Walk everything_;
  Walk lines_;
};

template <class T>
using GatherAlike = GatherKernel<T, T>;

/// A kernel for integers as wide as the output's elements, which moves those unchanged.
template <template <class> class Kernel>
std::unique_ptr<CpuKernel> by_width(const Target& target, const Node& node) {
  switch (size_of(node.output()->view->dtype)) {
    case 1: return std::make_unique<Kernel<std::uint8_t>>(target, node);
    case 2: return std::make_unique<Kernel<std::int16_t>>(target, node);
    case 4: return std::make_unique<Kernel<std::int32_t>>(target, node);
    default: return std::make_unique<Kernel<std::int64_t>>(target, node);
  }
}

}  // namespace

std::unique_ptr<CpuKernel> compile_gather(const Target& target, const Node& node) {
  const DType to = node.output()->view->dtype;
  if (to == node.input(0)->view->dtype) return by_width<GatherAlike>(target, node);
  if (to == DType::f32) return std::make_unique<GatherKernel<float, Half>>(target, node);
  return std::make_unique<GatherKernel<Half, float>>(target, node);
}

std::unique_ptr<CpuKernel> compile_scatter(const Target& target, const Node& node) {
  if (is_float(node.output()->dtype())) return std::make_unique<ScatterKernel<float>>(target, node);
  return by_width<ScatterKernel>(target, node);
}

}  // namespace tercel::cpu
