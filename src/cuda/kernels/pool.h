#pragma once

// Pools and resampling. A thread computes 16 bytes of one output pixel.

#include "cuda/kernels/arguments.h"
#include "ops/resample_tap.h"

namespace tercel::cuda {

inline constexpr int pool_threads = 128;
inline constexpr int image_pool_threads = 512;

struct PoolArguments {
  Sliding rows;
  Sliding columns;
  int bottom_pad;
  int right_pad;
  bool pads_are_zeros;
  int channels;
  Divisor vectors;  ///< In a pixel.
  int threads;
  int team_shift;  ///< Each of those is 1 << team_shift neighbouring lanes, which share the taps.
  Pixels input;
  Pixels output;
  bool backwards;
};

Entry<PoolArguments> max_pool(Element element);
Entry<PoolArguments> average_pool(Element element);

/// For large windows over small images of halves or bytes. A block takes one vector of every pixel
/// of an image into shared memory, and pools along its rows and then its columns. It needs room for
/// the input and for the input's height times the output's width.
Entry<PoolArguments> max_pool_by_image(Element element);

struct ResampleArguments {
  const ResampleTap* taps;  ///< For each row, then for each column.
  int input_height;
  int input_width;
  Divisor height;
  Divisor width;
  int channels;
  Divisor vectors;
  int threads;
  Pixels input;
  Pixels output;
  bool backwards;

  /// Floats that do not lie as the input does, such as a segmenter's maps, go here instead.
  Images apart;
  bool apart_in_vectors;
  Divisor pixels;  ///< In all images. Threads take these in turn, unless channels are adjacent.
};

Entry<ResampleArguments> resample(Element element);

}  // namespace tercel::cuda
