#include "ops/window.h"

#include <algorithm>

#include "base/error.h"

namespace tercel {
namespace {

/// Keeps the product of any two attributes far from overflow.
constexpr Index largest_attribute = Index{1} << 30;

constexpr Index most_taps = Index{1} << 22;

Shape checked(const char* name, const Shape& values, std::size_t count, Index least) {
  if (values.empty()) return Shape(count, least);
  if (values.size() != count) fail("'{}' needs {} values, but has {}", name, count, values.size());
  for (const Index value : values) {
    if (value < least || value > largest_attribute) fail("'{}' cannot hold {}", name, value);
  }
  return values;
}

void count_outputs(WindowAxis& axis, AutoPad auto_pad, bool ceil_mode) {
  const Index extent = (axis.kernel - 1) * axis.dilation + 1;
  if (auto_pad == AutoPad::same_upper || auto_pad == AutoPad::same_lower) {
    axis.output = ceil_div(axis.input, axis.stride);
    const Index total = std::max<Index>((axis.output - 1) * axis.stride + extent - axis.input, 0);
    axis.pad_begin = auto_pad == AutoPad::same_upper ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
    return;
  }
  if (auto_pad == AutoPad::valid) axis.pad_begin = axis.pad_end = 0;
  const bool round_up = ceil_mode && auto_pad == AutoPad::none;
  const Index padded = axis.input + axis.pad_begin + axis.pad_end;
  const Index travel = padded - extent + (round_up ? axis.stride - 1 : 0);
  if (travel < 0) {
    fail("a window of {} does not fit an axis of {}, padding included; use a larger input", extent,
         padded);
  }
  axis.output = travel / axis.stride + 1;
  // A window that would start past the input is dropped.
  if (round_up && (axis.output - 1) * axis.stride >= axis.input + axis.pad_begin) --axis.output;
}

/// Exporters write zeros beside `auto_pad`, or what it comes to. On any other `pads` runtimes
/// differ.
void expect_same_padding(const WindowAxis& stated, const WindowAxis& found) {
  if (stated.pad_begin + stated.pad_end == 0) return;
  if (stated.pad_begin == found.pad_begin && stated.pad_end == found.pad_end) return;
  fail("'pads' gives an axis {} and {}, but 'auto_pad' {} and {}; export with one of the two",
       stated.pad_begin, stated.pad_end, found.pad_begin, found.pad_end);
}

}  // namespace

std::vector<WindowAxis> Window::resolve(const Shape& input, const Shape& weights) const {
  if (input.size() < 3) fail("the input must have rank 3 or more, but is {}", to_string(input));
  const std::size_t rank = input.size() - 2;
  Shape sizes = kernel;
  if (!weights.empty()) {
    if (weights.size() != input.size()) {
      fail("weights of {} do not fit an input of {}", to_string(weights), to_string(input));
    }
    sizes.assign(weights.begin() + 2, weights.end());
    if (!kernel.empty() && kernel != sizes) {
      fail("'kernel_shape' is {} but the weights are {}", to_string(kernel), to_string(weights));
    }
  }
  if (sizes.empty()) fail("the attribute 'kernel_shape' is missing");
  sizes = checked("kernel_shape", sizes, rank, 1);
  if (element_count(sizes) > most_taps) {
    fail("a window of {} is past the limit of {} taps", to_string(sizes), most_taps);
  }
  const Shape steps = checked("strides", strides, rank, 1);
  const Shape gaps = checked("dilations", dilations, rank, 1);
  const Shape margins = checked("pads", pads, 2 * rank, 0);

  std::vector<WindowAxis> axes;
  for (std::size_t i = 0; i < rank; ++i) {
    const WindowAxis stated{input[2 + i], 0,          sizes[i],         steps[i],
                            gaps[i],      margins[i], margins[rank + i]};
    count_outputs(axes.emplace_back(stated), auto_pad, ceil_mode);
    expect_same_padding(stated, axes.back());
  }
  return axes;
}

std::string to_string(const Window& window) {
  const auto unless = [](const char* name, const Shape& values, Index usual) {
    const bool is_usual = std::ranges::count(values, usual) == std::ssize(values);
    return is_usual ? "" : text("{} {}", name, to_string(values));
  };
  return unless("", window.kernel, 0) + unless(", strides", window.strides, 1) +
         unless(", dilations", window.dilations, 1) + unless(", pads", window.pads, 0);
}

Shape window_output_shape(Shape leading, const std::vector<WindowAxis>& axes) {
  for (const WindowAxis& axis : axes) leading.push_back(axis.output);
  return leading;
}

Index tap_count(const std::vector<WindowAxis>& axes) {
  Shape sizes;
  for (const WindowAxis& axis : axes) sizes.push_back(axis.kernel);
  return element_count(sizes);
}

std::vector<Index> tap_sources(const std::vector<WindowAxis>& axes, Index tap) {
  std::vector<Index> sources{0};
  Index inner_taps = tap_count(axes);
  for (const WindowAxis& axis : axes) {
    inner_taps /= axis.kernel;
    const Index shift = tap / inner_taps % axis.kernel * axis.dilation - axis.pad_begin;
    std::vector<Index> refined;
    refined.reserve(sources.size() * axis.output);
    for (const Index outer : sources) {
      for (Index output = 0; output < axis.output; ++output) {
        const Index at = output * axis.stride + shift;
        if (outer == beyond_padding || at >= axis.input + axis.pad_end) {
          refined.push_back(beyond_padding);
        } else if (outer == in_padding || at < 0 || at >= axis.input) {
          refined.push_back(in_padding);
        } else {
          refined.push_back(outer * axis.input + at);
        }
      }
    }
    sources = std::move(refined);
  }
  return sources;
}

}  // namespace tercel
