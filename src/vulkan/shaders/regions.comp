#version 450
#extension GL_GOOGLE_include_directive : require

// RoiAlign. A thread makes a run of channels of one bin. Strides follow each tensor's own axes.

#include "common.glsl"
#include "tensor.glsl"

#include "faults.glsl"

OUTPUT(result, 0)  // [region, y, x, channel]
INPUT(source, 1)   // [image, y, x, channel]
INPUT(regions, 2)  // [region, x1 y1 x2 y2]
INPUT(numbers, 3)  // [region]

CONSTANT(10) int region_count = 1;
CONSTANT(11) int bins_down = 1;
CONSTANT(12) int bins_across = 1;
CONSTANT(13) int image_count = 1;
CONSTANT(14) int channels = 1;
CONSTANT(15) int height = 1;
CONSTANT(16) int width = 1;
CONSTANT(17) float scale = 1;
CONSTANT(18) bool half_pixel = false;
CONSTANT(19) int sampling_ratio = 0;

Axes at(int a, int b, int c, int d) { return Axes(ivec4(a, b, c, d), ivec4(0)); }

/// As BinSamples in ops/region_rule.h.
struct Samples {
  int count;
  int first;
  int last;
  float origin;
  float step;
};

Samples samples_along(int region, int axis, int bin, int bins, int size) {
  float start = load(regions, offset_in(regions, at(region, axis, 0, 0)));
  float extent = (load(regions, offset_in(regions, at(region, axis + 2, 0, 0))) - start) * scale;
  if (!is_finite(extent) || extent >= 1e9) return Samples(0, 0, 0, 0, 0);
  if (!half_pixel) extent = max(extent, 1);
  int count = sampling_ratio > 0 ? sampling_ratio : CEIL_DIV(int(ceil(max(extent, 0))), bins);
  float step = extent / bins / max(count, 1);
  float origin = start * scale - (half_pixel ? 0.5 : 0) + bin * (extent / bins) + step / 2;
  if (sampling_ratio > 0 || count <= 1) return Samples(count, 0, count, origin, step);
  int first = int(clamp((-1 - origin) / step, 0, 1e9));
  return Samples(count, first, min(first + 2 * size + 4, count), origin, step);
}

void main() {
  int region = thread_number();
  int channel = take_digit(region, CEIL_DIV(channels, run_length)) * run_length;
  int column = take_digit(region, bins_across);
  int row = take_digit(region, bins_down);
  if (region >= region_count) return;
  int count = run_count(channel, channels);
  Wide number = load_value(numbers, offset_in(numbers, at(region, 0, 0, 0)));
  if (number.y != 0) report(Fault_index_outside);
  int image = checked_index(number, image_count);
  Samples across = samples_along(region, 0, column, bins_across, width);
  Samples down = samples_along(region, 1, row, bins_down, height);

  Run total = run_of(0);
  for (int i = down.first; i < down.last; ++i) {
    for (int j = across.first; j < across.last; ++j) {
      vec2 point = vec2(across.origin + j * across.step, down.origin + i * down.step);
      if (point.x < -1 || point.x > width || point.y < -1 || point.y > height) continue;
      point = clamp(point, vec2(0), vec2(width - 1, height - 1));
      for (int corner = 0; corner < 4; ++corner) {
        ivec2 pixel = ivec2(point) + ivec2(corner % 2, corner / 2);
        vec2 shares = 1 - abs(point - pixel);
        float weight = shares.x * shares.y / down.count / across.count;
        if (weight <= 0) continue;
        Run run = load_run(source, offset_in(source, at(image, pixel.y, pixel.x, channel)), count);
        FOR_RUN(c) total.at[c] += weight * run.at[c];
      }
    }
  }
  store_run(result, offset_in(result, at(region, row, column, channel)), count, total);
}
