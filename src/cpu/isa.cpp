#include "cpu/isa.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef __aarch64__
#include <asm/hwcap.h>  // An old glibc does not repeat what it has.
#endif
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/strings.h"

namespace tercel::cpu {

// clang-format off
#define TERCEL_KERNEL_TABLES \
  extern const Microkernels microkernels; extern const ByteKernels byte_kernels; extern const ByteDot byte_dot;
namespace portable { TERCEL_KERNEL_TABLES }
namespace avx2 { TERCEL_KERNEL_TABLES extern const ByteDot saturating_dot, vnni_dot, vnni_short_dot; }
namespace avx512 { TERCEL_KERNEL_TABLES extern const ByteDot short_dot; extern const TileKernels vector_bf16, amx_bytes, amx_bf16; }
namespace neon { TERCEL_KERNEL_TABLES extern const ByteDot short_dot, paired_dot; }
// clang-format on

namespace {

#ifdef TERCEL_WITH_AVX2
bool has_avx_vnni() {
  unsigned features = 0;
  unsigned unused = 0;
  __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
  return (features & 1U << 4) != 0;
}
#endif

#ifdef TERCEL_WITH_AVX512
bool has_avx512() {
  return __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vl");
}

bool has_bf16() { return has_avx512() && __builtin_cpu_supports("avx512bf16"); }

/// Linux gives a process the tile registers only when asked, since they enlarge its signal frames.
bool obtain_amx() {
  constexpr unsigned bf16_tiles_and_int8 = 1U << 22 | 1U << 24 | 1U << 25;
  constexpr int request_permission = 0x1023;  // ARCH_REQ_XCOMP_PERM, since Linux 5.16.
  constexpr int tile_data = 18;
  unsigned unused = 0;
  unsigned features = 0;
  __get_cpuid_count(7, 0, &unused, &unused, &unused, &features);
  return has_bf16() && (features & bf16_tiles_and_int8) == bf16_tiles_and_int8 &&
         syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}
#endif

/// A value of TERCEL_CPU_ISA, and what it improves on those before it if the processor can.
struct InstructionSet {
  std::string_view name;
  void (*add_to)(Instructions& best);
};

constexpr InstructionSet instruction_sets[] = {
    {"portable",
     [](Instructions& best) {
       best = {&portable::microkernels, &portable::byte_kernels};
       best.dots = {&portable::byte_dot, &portable::byte_dot};
     }},
#ifdef TERCEL_WITH_AVX2
    {"avx2",
     [](Instructions& best) {
       if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
       best = {&avx2::microkernels, &avx2::byte_kernels};
       best.dots = {&avx2::byte_dot, &avx2::byte_dot, &avx2::saturating_dot};
     }},
    {"avxvnni",
     [](Instructions& best) {
       if (best.bytes != &avx2::byte_kernels || !has_avx_vnni()) return;
       best.dots = {&avx2::vnni_dot, &avx2::vnni_short_dot};
     }},
#endif
#ifdef TERCEL_WITH_AVX512
    {"avx512",
     [](Instructions& best) {
       if (!has_avx512()) return;
       best.floats = &avx512::microkernels;
       if (!__builtin_cpu_supports("avx512vnni")) return;
       best.bytes = &avx512::byte_kernels;
       best.dots = {&avx512::byte_dot, &avx512::short_dot};
       if (has_bf16()) best.tiles.bf16 = &avx512::vector_bf16;
     }},
    {"amx",
     [](Instructions& best) {
       if (obtain_amx()) best.tiles = {&avx512::amx_bytes, &avx512::amx_bf16};
     }},
#endif
#ifdef TERCEL_WITH_NEON
    {"neon",
     [](Instructions& best) {
       best = {&neon::microkernels, &neon::byte_kernels};
       best.dots = {&neon::short_dot, &neon::short_dot, &neon::paired_dot};
       if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) best.dots = {&neon::byte_dot};
     }},
#endif
};

}  // namespace

Instructions choose_instructions() {
  const std::string_view cap = environment("TERCEL_CPU_ISA");
  Instructions best;
  std::vector<std::string_view> names;
  for (const InstructionSet& set : instruction_sets) {
    set.add_to(best);
    if (set.name == cap) return best;
    names.push_back(set.name);
  }
  if (cap.empty()) return best;
  fail("TERCEL_CPU_ISA is '{}'; unset it, or set it to one of: {}", cap, join(names));
}

}  // namespace tercel::cpu
