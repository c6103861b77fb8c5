// The positions of the best elements of each line.

#include <bit>
#include <limits>

#include "cpu/kernels.h"
#include "cpu/walk.h"
#include "ops/indexed.h"
#include "ops/rank_key.h"

namespace tercel::cpu {
namespace {

template <class T>
class RankKernel final : public CpuKernel {
 public:
  RankKernel(const Target& target, const Node& node)
      : op_(*node.as<Rank>()),
        input_(node.input(0)->view.value()),
        output_(node.output()->view.value()),
        length_(input_.shape[op_.axis]),
        lines_(target, {input_.sliced(op_.axis, 0, 1), output_.sliced(op_.axis, 0, 1)}, length_),
        keys_(scratch_plan.reserve<std::uint64_t>(op_.count > 1 ? 2 * op_.count : 0)) {}

  std::string name() const override { return op_.count == 1 ? "best" : "top k"; }

  void run(const Frame& frame) const override {
    lines_.for_positions(frame, [&](const Walk::Starts& starts, Scratch scratch) {
      const T* line = frame.at<T>(input_) + starts[0];
      std::uint64_t best = ~std::uint64_t{0};
      for (Index i = 0; op_.count == 1 && i < length_; ++i) best = std::min(best, key(line, i));
      const std::uint64_t* keys = op_.count == 1 ? &best : select(line, keys_.in(scratch));
      Index* positions = frame.at<Index>(output_) + starts[1];
      for (Index i = 0; i < op_.count; ++i)
        positions[i * output_.strides[op_.axis]] = static_cast<std::uint32_t>(keys[i]);
    });
  }

 private:
  std::uint64_t key(const T* line, Index i) const {
    const T value = line[i * step_];
    if constexpr (std::is_integral_v<T>) {
      return rank_key(order_of_integer(value), op_.largest, static_cast<int>(i), 32);
    } else {
      return rank_key(order_of_float(std::bit_cast<std::uint32_t>(static_cast<float>(value))),
                      op_.largest, static_cast<int>(i), 32);
    }
  }

  /// Gathers keys until there are twice as many as are wanted, and then keeps the better half. The
  /// bar that this sets turns most of a long line away with one comparison.
  const std::uint64_t* select(const T* line, std::uint64_t* keys) const {
    std::uint64_t bar = ~std::uint64_t{0};
    // Floats are compared as they are first. No comparison with NaN turns anything away.
    const float sign = op_.largest ? 1 : -1;
    const Index step = step_;
    float value_at_bar = std::numeric_limits<float>::quiet_NaN();
    std::uint64_t* end = keys;
    std::uint64_t* const wanted = keys + op_.count;
    for (Index i = 0; i < length_; ++i) {
      if constexpr (std::is_same_v<T, float>) {
        while (i + 1 < length_ && sign * line[i * step] <= value_at_bar) ++i;
      }
      const std::uint64_t next = key(line, i);
      if (next > bar) continue;
      *end++ = next;
      if (end - wanted < op_.count) continue;
      std::nth_element(keys, wanted - 1, end);
      bar = wanted[-1];
      value_at_bar = sign * static_cast<float>(line[static_cast<std::uint32_t>(bar) * step]);
      // Arithmetic takes denormal numbers for zeros, and would see ties where there are none.
      if (value_at_bar == 0) value_at_bar = -std::numeric_limits<float>::min();
      end = wanted;
    }
    std::nth_element(keys, wanted - 1, end);
    std::sort(keys, wanted);
    return keys;
  }

  Rank op_;
  View input_;
  View output_;
  Index length_;
  Index step_ = input_.strides[op_.axis];
  Walk lines_;
  Slot<std::uint64_t> keys_;
};

/// The one best float of each line, in vectors.
class BestKernel final : public CpuKernel {
 public:
  BestKernel(const Target& target, const Node& node)
      : micro_(target.micro),
        op_(*node.as<Rank>()),
        input_(node.input(0)->view.value()),
        output_(node.output()->view.value()),
        length_(input_.shape[op_.axis]),
        step_(input_.strides[op_.axis]),
        lines_(target, {input_.sliced(op_.axis, 0, 1), output_.sliced(op_.axis, 0, 1)}, length_),
        transposed_(scratch_plan.reserve(longest_transposed * Walk::longest_run)) {}

  /// Whether the lines are short, or have adjacent elements or adjacent neighbours.
  bool suits() const {
    return length_ <= longest_transposed || step_ == 1 || lines_.stride(0) == 1;
  }

  std::string name() const override { return "best"; }

  void run(const Frame& frame) const override {
    lines_.for_runs(frame, [&](const Walk::Starts& starts, Index count, Scratch scratch) {
      RunBuffer<std::int32_t> best;
      micro_.find_best(lines_at(frame.at(input_) + starts[0], count, scratch), op_.largest,
                       best.data());
      Index* positions = frame.at<Index>(output_) + starts[1];
      for (Index i = 0; i < count; ++i) positions[i * lines_.stride(1)] = best[i];
    });
  }

 private:
  static constexpr Index longest_transposed = 32;

  Lines lines_at(const float* first, Index count, Scratch scratch) const {
    const Index spacing = lines_.stride(0);
    if (length_ > longest_transposed && step_ == 1) return {{first, spacing}, {}, count, length_};
    if (spacing == 1) return {{first, step_}, {}, count, length_, true};
    const Rows<float> copy{transposed_.in(scratch), count};
    micro_.copy({first, step_, spacing}, copy, {length_, count});
    return {copy, {}, count, length_, true};
  }

  const Microkernels& micro_;
  Rank op_;
  View input_;
  View output_;
  Index length_;
  Index step_;
  Walk lines_;
  Slot<float> transposed_;
};

}  // namespace

std::unique_ptr<CpuKernel> compile_rank(const Target& target, const Node& node) {
  if (node.as<Rank>()->count == 1 && node.input(0)->view->dtype == DType::f32) {
    if (auto kernel = std::make_unique<BestKernel>(target, node); kernel->suits()) return kernel;
  }
  switch (node.input(0)->view->dtype) {
    case DType::f32: return std::make_unique<RankKernel<float>>(target, node);
    case DType::f16: return std::make_unique<RankKernel<Half>>(target, node);
    case DType::i32: return std::make_unique<RankKernel<std::int32_t>>(target, node);
    default: return std::make_unique<RankKernel<std::uint8_t>>(target, node);
  }
}

}  // namespace tercel::cpu
