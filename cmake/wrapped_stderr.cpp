// Distributions compile the archives of libjpeg and libpng for programs, so their code expects
// `stderr` to lie in the same file. In a shared library, --wrap=stderr sends it to this copy.

#include <cstdio>

// NOLINTBEGIN(readability-identifier-naming): the linker sets these names.
extern "C" {
extern std::FILE* __real_stderr;
std::FILE* __wrap_stderr = nullptr;
}
// NOLINTEND(readability-identifier-naming)

namespace {

/// Ahead of all other initialisers.
[[gnu::constructor(101)]] void copy_stderr() { __wrap_stderr = __real_stderr; }

}  // namespace
