#pragma once

// Moves a few adjacent elements between memory and float registers in one aligned access.

#include "cuda/kernels/arguments.h"
#include "cuda/kernels/ptx.cuh"
#include "ops/grid.h"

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

template <int N>
using Bytes = Vector<std::uint32_t, N / 4>;

/// Counts from `zero`.
template <int N>
__device__ void unpack_bytes(float (&to)[N], const Bytes<N>& bytes, int zero) {
#pragma unroll
  for (int i = 0; i < N; ++i) to[i] = byte_less(bytes.at[i / 4], i % 4, zero);
}

template <int N>
__device__ void load_vector(float (&to)[N], const std::uint8_t* from, int zero = 0) {
  const auto bytes = *reinterpret_cast<const Bytes<N>*>(from);
  unpack_bytes(to, bytes, zero);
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
__device__ void load_or_zeros(float (&to)[N], const std::uint8_t* from, bool exists, int zero) {
  Bytes<N> bytes;
#pragma unroll
  for (std::uint32_t& word : bytes.at) word = zero * 0x01010101U;
  if (exists) bytes = *reinterpret_cast<const Bytes<N>*>(from);
  unpack_bytes(to, bytes, zero);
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

template <int N>
__device__ void store_vector(std::uint8_t* to, const float (&from)[N]) {
  Bytes<N> bytes;
#pragma unroll
  for (int i = 0; i < N; i += 4) {
    bytes.at[i / 4] = pack_bytes(from[i], from[i + 1], from[i + 2], from[i + 3]);
  }
  *reinterpret_cast<Bytes<N>*>(to) = bytes;
}

/// Only the store is conditional, so that the compiler makes no branch of it.
template <class T, int N>
__device__ void store_if(bool condition, T* to, const float (&from)[N]) {
  using Words = Vector<std::uint32_t, N * sizeof(T) / 4>;
  Words words;
  store_vector(reinterpret_cast<T*>(&words), from);
#pragma unroll
  for (std::uint32_t& word : words.at) word = opaque(word);
  if (condition) *reinterpret_cast<Words*>(to) = words;
}

/// Turns values into the bytes that stand for them on `grid`, but for rounding.
template <int N>
__device__ void count_steps(float (&values)[N], const Grid& grid) {
  const float per_unit = quick_reciprocal(grid.scale);
#pragma unroll
  for (float& value : values) value = fmaf(value, per_unit, static_cast<float>(grid.zero));
}

__device__ inline void convert(float& to, float value) { to = value; }
__device__ inline void convert(__half& to, float value) { to = __float2half(value); }
__device__ inline void convert(std::uint8_t& to, float value) { to = pack_bytes(value, 0, 0, 0); }

/// Stores no more than `count` elements: what follows the last channel may be another tensor's.
template <int N, class T>
__device__ void store_up_to(int count, T* to, const float (&from)[N]) {
  if (count >= N) return store_vector(to, from);
#pragma unroll
  for (int i = 0; i < N - 1; ++i) {
    if (i < count) convert(to[i], from[i]);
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
