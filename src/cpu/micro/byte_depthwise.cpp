// The window slides along a row in registers, so each byte is widened once for the taps of a row.

#include "cpu/micro/bytes.h"

namespace tercel::cpu::TERCEL_ISA {
namespace {

struct WindowColumn {
  Vector rows[3];
};

template <int Stride>
[[gnu::flatten, gnu::noinline]] void slide(const ByteDepthwiseRow& given, Index channel) {
  const ByteDepthwiseRow row = given;  // A copy is known not to change when the sums do.
  const FirstLanes part = lanes_for(row.extent.columns - channel);
  const Vector zero = splat(static_cast<float>(row.zero));
  Vector weights[9];
  TERCEL_UNROLL
  for (int tap = 0; tap < 9; ++tap) weights[tap] = load(row.weights[tap] + channel);

  Index x = -row.padding;
  const auto next_column = [&] {
    WindowColumn column{{zero, zero, zero}};
    if (__builtin_expect(static_cast<std::size_t>(x) < static_cast<std::size_t>(row.input_width),
                         1)) {
      TERCEL_UNROLL
      for (int y = 0; y < 3; ++y)
        column.rows[y] = to_floats(load_bytes(row.inputs[y][x] + channel, part));
    }
    ++x;
    return column;
  };
  const auto add_column = [&](const WindowColumn& column, int tap, Vector sum) {
    TERCEL_UNROLL
    for (int y = 0; y < 3; ++y) sum = multiply_add(column.rows[y], weights[3 * y + tap], sum);
    return sum;
  };

  // Each column is added to all the sums that it is in, so only sums are carried along.
  Vector begun = add_column(next_column(), 0, Vector{});
  Vector following{};
  const auto take_middle = [&] {
    const WindowColumn middle = next_column();
    begun = add_column(middle, 1, begun);
    if (Stride == 1) following = add_column(middle, 0, Vector{});
  };
  if (Stride == 1) take_middle();
  for (Index pixel = 0; pixel < row.extent.rows; ++pixel) {
    if (Stride == 2) take_middle();
    const WindowColumn last = next_column();
    store(row.sums[pixel] + channel, add_column(last, 2, begun));
    begun = add_column(last, Stride == 1 ? 1 : 0, following);
    if (Stride == 1) following = add_column(last, 0, Vector{});
  }
}

}  // namespace

void depthwise_bytes(const ByteDepthwiseRow& row) {
  for (Index channel = 0; channel < row.extent.columns; channel += lanes) {
    row.stride == 1 ? slide<1>(row, channel) : slide<2>(row, channel);
  }
}

}  // namespace tercel::cpu::TERCEL_ISA
