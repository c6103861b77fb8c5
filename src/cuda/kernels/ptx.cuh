#pragma once

// One small wrapper for each instruction that every supported GPU has. Addresses in shared memory
// are 32-bit numbers.

#include <cuda_fp16.h>

#include <cstdint>

namespace tercel::cuda {

__device__ inline int lane_id() { return static_cast<int>(threadIdx.x % 32); }

/// By way of a shuffle, so that the compiler knows it to be the same throughout the warp.
__device__ inline int uniform(int value) { return __shfl_sync(~0U, value, 0); }

__device__ inline int warp_id() { return uniform(static_cast<int>(threadIdx.x / 32)); }

/// Keeps the compiler from working out what follows from `value` ahead of a loop, where the
/// results would take up registers.
__device__ inline int opaque(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// The block's dynamic shared memory.
__device__ inline char* shared_memory() {
  extern __shared__ __align__(1024) char dynamic_shared_memory[];
  return dynamic_shared_memory;
}

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// From Hopper on, a kernel may start while those before it still run. Every kernel calls this
/// first, then does what needs only constants, such as fetching weights...
__device__ inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// ...and calls this before it reads or writes any other memory.
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ inline void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Starts to fill 16 bytes of shared memory: `bytes` of them from `from`, the rest with zeros.
__device__ inline void copy_async(std::uint32_t to, const void* from, int bytes = 16) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes)
               : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until at most `Pending` of this thread's committed groups are unfinished.
template <int Pending>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// Four 8x8 matrices of halves, spread over a warp as the tensor cores take them.
using Fragment = std::uint32_t[4];

/// Lanes 8i to 8i + 7 name the rows of matrix i.
__device__ inline void load_fragment(Fragment& to, std::uint32_t row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(row)
               : "memory");
}

__device__ inline void load_fragment_transposed(Fragment& to, std::uint32_t row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(row)
               : "memory");
}

/// sums (16 x 8) += a (16 x 16) b (16 x 8).
__device__ inline void mma(float* sums, const Fragment& a, std::uint32_t b0, std::uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// The same over a depth of 32, with unsigned bytes in `a` and signed ones in b.
__device__ inline void mma(int* sums, const Fragment& a, std::uint32_t b0, std::uint32_t b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// Over a depth of 8, on the leading 11 bits of floats.
__device__ inline void mma_tf32(float* sums, const Fragment& a, std::uint32_t b0,
                                std::uint32_t b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

/// `mma` for 16 columns, whose halves are the first and the last two matrices of `b`.
template <class Sum>
__device__ void mma(Sum* sums, const Fragment& a, const Fragment& b) {
  mma(sums, a, b[0], b[1]);
  mma(sums + 4, a, b[2], b[3]);
}

/// Rounds and saturates. On Hopper these six instructions become two.
__device__ inline std::uint32_t pack_bytes(float first, float second, float third, float fourth) {
  std::uint32_t word = 0;
  asm("{ .reg .s32 a, b, c, d;\n"
      "cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2; cvt.rni.s32.f32 c, %3; cvt.rni.s32.f32 d, "
      "%4;\n"
      "cvt.pack.sat.u8.s32.b32 %0, d, c, 0; cvt.pack.sat.u8.s32.b32 %0, b, a, %0; }"
      : "=r"(word)
      : "f"(first), "f"(second), "f"(third), "f"(fourth));
  return word;
}

/// A byte of `word`, less `zero`. Splicing it into the float 2^23 is quicker than converting it.
__device__ inline float byte_less(std::uint32_t word, int index, int zero) {
  constexpr std::uint32_t two_to_the_23 = 0x4b000000;
  return __uint_as_float(__byte_perm(word, two_to_the_23, 0x7440 + index)) -
         __uint_as_float(two_to_the_23 + zero);
}

__device__ inline std::uint32_t pack_halves(float low, float high) {
  std::uint32_t pair = 0;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ inline float2 unpack_halves(std::uint32_t pair) {
  return __half22float2(reinterpret_cast<const __half2&>(pair));
}

__device__ inline std::uint32_t max_halves(std::uint32_t a, std::uint32_t b) {
  asm("max.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

/// Unlike fmaxf and fminf, these let NaN through.
__device__ inline float max_or_nan(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

__device__ inline float min_or_nan(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

/// Good to 11 bits, as a half is.
__device__ inline float rough_tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

/// These two are good to 22 bits.
__device__ inline float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float quick_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Of a number that is not negative. Zero gives -127.
__device__ inline int exponent_of(float x) { return (__float_as_int(x) >> 23) - 127; }

/// For exponents from -126 to 127.
__device__ inline float power_of_two(int exponent) {
  return __int_as_float((exponent + 127) << 23);
}

/// Over the lanes whose numbers differ only below `lanes`.
template <class Fold>
__device__ float across_lanes(int lanes, float value, Fold fold) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    if (distance < lanes) value = fold(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

__device__ inline float largest_across(int lanes, float value) {
  return across_lanes(lanes, value, [](float a, float b) { return fmaxf(a, b); });
}

__device__ inline float sum_across(int lanes, float value) {
  return across_lanes(lanes, value, [](float a, float b) { return a + b; });
}

inline constexpr float log2_e = 1.44269504F;

__device__ inline float quick_exp(float x) { return quick_exp2(x * log2_e); }

}  // namespace tercel::cuda
