#include "cpu/isa.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "base/error.h"

namespace tercel::cpu {

// clang-format off
namespace portable { extern const Microkernels microkernels; }
namespace avx2 { extern const Microkernels microkernels; }
namespace avx512 { extern const Microkernels microkernels; }
namespace neon { extern const Microkernels microkernels; }
// clang-format on

namespace {

struct InstructionSet {
  std::string_view name;
  const Microkernels* microkernels;
  bool is_supported;
};

std::vector<InstructionSet> built_instruction_sets() {
  return {
      {"portable", &portable::microkernels, true},
#if defined(__x86_64__)
      {"avx2", &avx2::microkernels,
       __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
      {"avx512", &avx512::microkernels,
       __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")},
#elif defined(__aarch64__)
      {"neon", &neon::microkernels, true},
#endif
  };
}

}  // namespace

std::vector<const Microkernels*> supported_instruction_sets() {
  std::vector<const Microkernels*> supported;
  for (const InstructionSet& set : built_instruction_sets()) {
    if (set.is_supported) supported.push_back(set.microkernels);
  }
  return supported;
}

const Microkernels& chosen_instruction_set() {
  const char* cap = std::getenv("TERCEL_CPU_ISA");
  if (cap == nullptr || *cap == '\0') return *supported_instruction_sets().back();
  const Microkernels* best = &portable::microkernels;
  std::vector<std::string_view> names;
  for (const InstructionSet& set : built_instruction_sets()) {
    if (set.is_supported) best = set.microkernels;
    if (set.name == cap) return *best;
    names.push_back(set.name);
  }
  fail("TERCEL_CPU_ISA is '{}'; unset it, or set it to one of: {}", cap, join(names));
}

}  // namespace tercel::cpu
