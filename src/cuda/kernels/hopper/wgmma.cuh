#pragma once

// The warpgroup matrix instruction: four warps add a (64 x 16) b (16 x N) to their sums, without
// waiting; on bytes the depth is 32. b is in shared memory, and a there or in registers.

#include "cuda/kernels/ptx.cuh"

namespace tercel::cuda::hopper {

/// Names a matrix in shared memory whose rows are swizzled as the copy engine does it. The swizzle
/// follows from the address alone, so a matrix may start at any row.
struct Operand {
  std::uint32_t low;
  std::uint32_t high;

  /// Rows have 128, 64 or 32 bytes. They come in eights, which are `eights_apart` bytes apart.
  __device__ explicit Operand(std::uint32_t address, int row_bytes = 128, int eights_apart = 1024) {
    constexpr std::uint32_t pieces_adjoin = 1 << 16;  // Those of 16 bytes, along a row.
    const std::uint32_t swizzle = row_bytes == 128 ? 1 : row_bytes == 64 ? 2 : 3;
    low = (address & 0x3ffff) / 16 | pieces_adjoin;
    high = eights_apart / 16 | swizzle << 30;
  }

  /// A matrix that is not swizzled, and whose rows start 16 bytes apart.
  __device__ static Operand of_overlapping_rows(std::uint32_t address) {
    Operand operand(address);
    operand.high = 8;
    return operand;
  }

  __device__ std::uint64_t descriptor() const { return std::uint64_t{high} << 32 | low; }

  __device__ Operand advanced(unsigned bytes) const {
    Operand result = *this;
    result.low += bytes / 16;
    return result;
  }
};

/// Lets `wgmma` see what this thread has stored in shared memory, once the block has synchronised.
__device__ inline void publish_stores() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Comes before a batch of `wgmma`, once its registers are written.
__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits until at most `Pending` committed batches are unfinished.
template <int Pending>
__device__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Has two warpgroups use the tensor cores in turn. Left alone they fall into step, and those then
/// stand idle while both do their other work.
class Turns {
 public:
  /// Unless they `are_taken`, nothing waits.
  __device__ Turns(bool are_taken, int warpgroup) : own_(are_taken ? 1 + warpgroup : 0) {
    if (warpgroup == 1) pass();
  }

  __device__ void take() const {
    if (own_ == 1) asm volatile("bar.sync 1, 256;" ::: "memory");
    if (own_ == 2) asm volatile("bar.sync 2, 256;" ::: "memory");
  }

  __device__ void pass() const {
    if (own_ == 1) asm volatile("bar.arrive 2, 256;" ::: "memory");
    if (own_ == 2) asm volatile("bar.arrive 1, 256;" ::: "memory");
  }

 private:
  int own_;  ///< The number of a barrier.
};

/// Waits for the block's first `warps` warps alone, at a barrier that Turns does not use.
__device__ inline void synchronise_first(int warps) {
  asm volatile("bar.sync 3, %0;" ::"r"(warps * 32) : "memory");
}

/// Keeps the compiler from moving uses of the sums across this point.
template <int N>
__device__ void pin(float (&sums)[N]) {
#pragma unroll
  for (int i = 0; i < N; ++i) asm volatile("" : "+f"(sums[i])::"memory");
}

template <int N>
__device__ void pin(int (&sums)[N]) {
#pragma unroll
  for (int& sum : sums) asm volatile("" : "+r"(sum)::"memory");
}

template <int N>
__device__ void pin(Fragment (&fragments)[N]) {
#pragma unroll
  for (int i = 0; i < N * 4; ++i) asm volatile("" : "+r"(fragments[i / 4][i % 4])::"memory");
}

// The instruction names every register, so each width must be spelled out.
// clang-format off
#define TERCEL_NAMES_16 \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define TERCEL_NAMES_32 TERCEL_NAMES_16 \
  ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define TERCEL_NAMES_48 TERCEL_NAMES_32 \
  ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define TERCEL_NAMES_64 TERCEL_NAMES_48 \
  ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define TERCEL_NAMES_80 TERCEL_NAMES_64 \
  ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define TERCEL_NAMES_96 TERCEL_NAMES_80 \
  ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define TERCEL_NAMES_112 TERCEL_NAMES_96 \
  ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define TERCEL_NAMES_128 TERCEL_NAMES_112 \
  ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define TERCEL_FOUR(AS, i) AS(sums[i]), AS(sums[(i) + 1]), AS(sums[(i) + 2]), AS(sums[(i) + 3])
#define TERCEL_SUMS_16(AS, i) \
  TERCEL_FOUR(AS, i), TERCEL_FOUR(AS, (i) + 4), TERCEL_FOUR(AS, (i) + 8), TERCEL_FOUR(AS, (i) + 12)
#define TERCEL_SUMS_32(AS, i) TERCEL_SUMS_16(AS, i), TERCEL_SUMS_16(AS, (i) + 16)
#define TERCEL_SUMS_48(AS, i) TERCEL_SUMS_32(AS, i), TERCEL_SUMS_16(AS, (i) + 32)
#define TERCEL_SUMS_64(AS, i) TERCEL_SUMS_32(AS, i), TERCEL_SUMS_32(AS, (i) + 32)
#define TERCEL_SUMS_128(AS, i) TERCEL_SUMS_64(AS, i), TERCEL_SUMS_64(AS, (i) + 64)

// COUNT is COLUMNS / 2, and so also the number of the first operand after the sums.
#define TERCEL_WGMMA(COLUMNS, COUNT, NEXT)                                                   \
  __device__ inline void wgmma(float (&sums)[COUNT], Operand a, Operand b) {                 \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #COLUMNS "k16.f32.f16.f16 {"            \
                 TERCEL_NAMES_##COUNT "}, %" #COUNT ", %" #NEXT ", 1, 1, 1, 0, 0;"           \
                 : TERCEL_SUMS_##COUNT("+f", 0) : "l"(a.descriptor()), "l"(b.descriptor())); \
  }                                                                                          \
  __device__ inline void wgmma(int (&sums)[COUNT], Operand a, Operand b) {                   \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #COLUMNS "k32.s32.u8.s8 {"              \
                 TERCEL_NAMES_##COUNT "}, %" #COUNT ", %" #NEXT ", 1;"                       \
                 : TERCEL_SUMS_##COUNT("+r", 0) : "l"(a.descriptor()), "l"(b.descriptor())); \
  }

// With a in registers, as `mma.sync` takes it. Unless it `Adds`, the sums are replaced. b has a row
// in memory for each column, or `ByDepth` for each step of the depth.
#define TERCEL_WGMMA_FROM_REGISTERS(COLUMNS, COUNT, OPERANDS)                                \
  template <bool Adds = true, bool ByDepth = false>                                          \
  __device__ void wgmma(float (&sums)[COUNT], const Fragment& a, Operand b) {                \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #COLUMNS "k16.f32.f16.f16 {"            \
                 TERCEL_NAMES_##COUNT "}, " OPERANDS                                         \
                 : TERCEL_SUMS_##COUNT("+f", 0)                                              \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.descriptor()),          \
                   "n"(Adds ? 1 : 0), "n"(ByDepth ? 1 : 0));                                 \
  }

TERCEL_WGMMA_FROM_REGISTERS(32, 16, "{%16,%17,%18,%19}, %20, %21, 1, 1, %22;")
TERCEL_WGMMA_FROM_REGISTERS(64, 32, "{%32,%33,%34,%35}, %36, %37, 1, 1, %38;")
TERCEL_WGMMA_FROM_REGISTERS(128, 64, "{%64,%65,%66,%67}, %68, %69, 1, 1, %70;")

TERCEL_WGMMA(32, 16, 17)
TERCEL_WGMMA(64, 32, 33)
TERCEL_WGMMA(96, 48, 49)
TERCEL_WGMMA(128, 64, 65)
TERCEL_WGMMA(256, 128, 129)
// clang-format on

}  // namespace tercel::cuda::hopper
