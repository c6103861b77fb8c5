#pragma once

// Moves a few adjacent elements between memory and float registers in one aligned access.

#include "cuda/kernels/arguments.h"
#include "cuda/kernels/ptx.cuh"

namespace tercel::cuda {

template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Vector {
  T at[N];
};

template <int N>
__device__ void load_vector(float (&to)[N], const float* from) {
  const auto vector = *reinterpret_cast<const Vector<float, N>*>(from);
#pragma unroll
  for (int i = 0; i < N; ++i) to[i] = vector.at[i];
}

template <int N>
__device__ void unpack(float (&to)[N], const Vector<std::uint32_t, N / 2>& pairs) {
#pragma unroll
  for (int i = 0; i < N / 2; ++i) {
    const float2 pair = unpack_halves(pairs.at[i]);
    to[2 * i] = pair.x;
    to[2 * i + 1] = pair.y;
  }
}

template <int N>
__device__ void load_vector(float (&to)[N], const __half* from) {
  const auto pairs = *reinterpret_cast<const Vector<std::uint32_t, N / 2>*>(from);
  unpack(to, pairs);
}

/// Only the load is conditional, so that the compiler can start many before it converts any.
template <int N>
__device__ void load_or_zeros(float (&to)[N], const __half* from, bool exists) {
  Vector<std::uint32_t, N / 2> pairs = {};
  if (exists) pairs = *reinterpret_cast<const Vector<std::uint32_t, N / 2>*>(from);
  unpack(to, pairs);
}

template <int N>
__device__ void load_or_zeros(float (&to)[N], const float* from, bool exists) {
#pragma unroll
  for (float& value : to) value = 0;
  if (exists) load_vector(to, from);
}

template <int N>
__device__ void store_vector(float* to, const float (&from)[N]) {
  Vector<float, N> vector;
#pragma unroll
  for (int i = 0; i < N; ++i) vector.at[i] = from[i];
  *reinterpret_cast<Vector<float, N>*>(to) = vector;
}

template <int N>
__device__ void store_vector(__half* to, const float (&from)[N]) {
  Vector<std::uint32_t, N / 2> pairs;
#pragma unroll
  for (int i = 0; i < N / 2; ++i) pairs.at[i] = pack_halves(from[2 * i], from[2 * i + 1]);
  *reinterpret_cast<Vector<std::uint32_t, N / 2>*>(to) = pairs;
}

/// Stores no more than `count` elements: what follows the last channel may be another tensor's.
template <int N, class T>
__device__ void store_up_to(int count, T* to, const float (&from)[N]) {
  if (count >= N) return store_vector(to, from);
#pragma unroll
  for (int i = 0; i < N - 1; ++i) {
    if (i < count) to[i] = static_cast<T>(from[i]);
  }
}

template <class T>
__device__ T* channel_at(const Pixels& pixels, int pixel, int channel) {
  return static_cast<T*>(pixels.data) + (pixel * pixels.stride + channel);
}

/// Calls `visitor` with `data` as a pointer to its real type.
template <class Visitor>
__device__ void visit_elements(void* data, Element element, Visitor visitor) {
  if (element == Element::f16) {
    visitor(static_cast<__half*>(data));
  } else if (element == Element::f32) {
    visitor(static_cast<float*>(data));
  } else {
    visitor(static_cast<std::uint8_t*>(data));
  }
}

/// The thread's number in a one-dimensional grid, with the blocks in either order.
__device__ inline int thread_number(bool backwards) {
  const unsigned block = backwards ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  return static_cast<int>(block * blockDim.x + threadIdx.x);
}

}  // namespace tercel::cuda
