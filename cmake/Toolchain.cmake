# Compilers and the flags that every target shares.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Assertions stay on. Kernels ask for more, and code that runs once for less, to compile sooner.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(TERCEL_LIGHTLY_OPTIMISED $<$<CONFIG:Release>:-O1>)
set(TERCEL_FULLY_OPTIMISED -O3)
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Werror=switch;-Wno-missing-field-initializers>")

if(TERCEL_SANITIZE)
  set(TERCEL_FULLY_OPTIMISED "")  # Unrolled and instrumented, the kernels take minutes to compile.
  add_compile_options(-fsanitize=${TERCEL_SANITIZE} -fno-sanitize-recover=all -g1)
  add_compile_options(-Wno-deprecated-declarations)  # clang warns of libstdc++'s own stable_sort.
  add_link_options(-fsanitize=${TERCEL_SANITIZE})
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()
