#include "cpu/quantized/word_weights.h"

#include "base/text.h"
#include "cpu/quantized/kernels.h"

namespace tercel::cpu {
namespace {

/// The steps of a product's depth.
Index depth_in_words(const QuantizedProblem& problem, Index word_elements) {
  return problem.taps() * ceil_div(problem.in_channels / problem.groups, word_elements);
}

/// Lays some filters out in words of `in_word` elements, each of which is held in 16 bits.
void pack_words(const QuantizedProblem& problem, Range filters, Index width, Index in_word,
                std::int16_t* packed) {
  const Index inputs = problem.in_channels / problem.groups;
  const Index taps = problem.taps();
  const Index row = width * in_word;
  const Index tap_stride = ceil_div(inputs, in_word) * row;
  visit_weights(problem, [&](auto weights) {
    const auto* from = &weights[filters.begin * inputs * taps];
    for (Index column = 0; column < filters.size(); ++column) {
      for (Index first = 0; first < inputs; first += in_word) {
        std::int16_t* to = packed + column * in_word + first * width;
        for (Index input = first; input < std::min(first + in_word, inputs); ++input, ++to) {
          for (Index tap = 0; tap < taps; ++tap) to[tap * tap_stride] = std::int16_t{*from++};
        }
      }
    }
  });
}

/// One of `parts` of a step's weights. The odd ones are rounded the other way, so that the parts of
/// a pair's sum are equal too, to within 1.
void write_part(std::span<const std::int16_t> weights, int part, int parts, std::int8_t* to) {
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const int lifted = weights[i] + 256 * parts + (i % 2 == 0 ? part : parts - 1 - part);
    to[i] = static_cast<std::int8_t>(parts == 1 ? weights[i] : lifted / parts - 256);
  }
}

void pack_bytes(const QuantizedProblem& problem, Range filters, Index width,
                std::span<const Index> extra, std::int8_t* packed) {
  const Index depth = depth_in_words(problem, 4);
  const Index row = 4 * width;
  std::vector<std::int16_t> wide(depth * row);
  pack_words(problem, filters, width, 4, wide.data());
  std::int8_t* next_extra = packed + depth * row;
  for (Index step = 0; step < depth; ++step) {
    const int parts = 1 + static_cast<int>(std::ranges::equal_range(extra, step).size());
    const auto weights = std::span(wide).subspan(step * row, row);
    write_part(weights, 0, parts, packed + step * row);
    for (int part = 1; part < parts; ++part, next_extra += row)
      write_part(weights, part, parts, next_extra);
  }
}

/// Raises each of `needs` to the parts that a weight needs, alone and beside the one in `next`.
template <class Weight>
void raise_needs(const Weight* weights, const Weight* next, std::int16_t limit,
                 Byte* __restrict needs, Index count) {
  for (Index i = 0; i < count; ++i) {
    const auto pair = static_cast<std::int16_t>(std::abs(weights[i] + next[i]));
    const int alone = weights[i] > 254 ? 3 : weights[i] > 127 || weights[i] < -128 ? 2 : 1;
    const int paired = pair > 3 * limit ? 4 : pair > 2 * limit ? 3 : pair > limit ? 2 : 1;
    needs[i] = std::max(needs[i], static_cast<Byte>(std::max(alone, paired)));
  }
}

/// For each input channel and tap, the most parts that any of `filters` needs there.
std::vector<Byte> parts_needed(const QuantizedProblem& problem, Range filters,
                               std::int16_t pair_limit) {
  const Index taps = problem.taps();
  const Index depth = problem.weights.size() / problem.out_channels;
  std::vector<Byte> alone(depth, 1);
  std::vector<Byte> paired(depth, 1);
  visit_weights(problem, [&]<class Weight>(std::span<const Weight> weights) {
    const std::vector<Weight> zeros(depth);
    for (Index filter = filters.begin; filter < filters.end; ++filter) {
      const Weight* own = &weights[filter * depth];
      if (sizeof(Weight) > 1) raise_needs(own, zeros.data(), 255, alone.data(), depth);
      if (pair_limit > 0) raise_needs(own, own + taps, pair_limit, paired.data(), depth - taps);
    }
  });
  // Only an even channel shares half a word with the next.
  for (Index first = 0; first < depth; first += 2 * taps) {
    for (Index i = first; i < first + taps; ++i) alone[i] = std::max(alone[i], paired[i]);
  }
  return alone;
}

}  // namespace

ExtraSteps find_extra_steps(const ByteKernels& bytes, const QuantizedProblem& problem,
                            const ByteDot& dot) {
  if (dot.spelling.word_elements == 2) return {};
  if (dot.pair_limit == 0 && problem.weights.dtype() == DType::i8) return {};
  const Index inputs = problem.in_channels / problem.groups;
  const Index taps = problem.taps();
  ExtraSteps extra;
  for (const Panel& panel : plan_panels(problem, bytes.panel_width, bytes.lanes, 0).panels) {
    const std::vector<Byte> needs =
        parts_needed(problem, panel.channels, static_cast<std::int16_t>(dot.pair_limit));
    std::vector<Index>& steps = extra.emplace_back();
    for (Index tap = 0, step = 0; tap < taps; ++tap) {
      for (Index first = 0; first < inputs; first += 4, ++step) {
        Byte parts = 1;
        for (Index input = first; input < std::min(first + 4, inputs); ++input)
          parts = std::max(parts, needs[input * taps + tap]);
        if (parts > 1) steps.insert(steps.end(), parts - 1, step);
      }
    }
  }
  return extra;
}

double share_of(const ExtraSteps& extra, const QuantizedProblem& problem) {
  double count = 0;
  for (const std::vector<Index>& steps : extra) count += static_cast<double>(steps.size());
  return count / static_cast<double>(std::ssize(extra) * depth_in_words(problem, 4));
}

WordWeights::WordWeights(const Target& target, const QuantizedProblem& problem, Index word_elements,
                         const ExtraSteps& extra)
    : panels_(plan_panels(problem, target.bytes.panel_width, target.bytes.lanes, 0).panels) {
  const Index depth = depth_in_words(problem, word_elements);
  const auto width_of = [&](Index i) {
    return round_up(panels_[i].channels.size(), target.bytes.lanes);
  };
  const auto steps_of = [&](Index i) {
    return extra.empty() ? std::span<const Index>() : extra[i];
  };
  Index words = 0;
  for (Index i = 0; i < std::ssize(panels_); ++i) {
    panels_[i].weights = words;
    words += (depth + std::ssize(steps_of(i))) * width_of(i);
  }
  const std::string format =
      text("{} words of {} in {}", words, word_elements, target.bytes.panel_width);
  packed_ = Packed(target, problem, format, words, [&](float* packed) {
    for (Index i = 0; i < std::ssize(panels_); ++i) {
      const Range filters = panels_[i].channels;
      void* const to = packed + panels_[i].weights;
      word_elements == 4
          ? pack_bytes(problem, filters, width_of(i), steps_of(i), static_cast<std::int8_t*>(to))
          : pack_words(problem, filters, width_of(i), 2, static_cast<std::int16_t*>(to));
    }
  });
}

}  // namespace tercel::cpu
