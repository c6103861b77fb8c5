# Decides which processors and GPUs get kernels. Sets TERCEL_INSTRUCTION_SETS and TERCEL_GPUS, and
# turns TERCEL_CUDA off if there are none.
#
#   native  Only what this machine has, which is the shortest build.
#   common  Every CPU, and code that runs on every GPU, with this machine's own among it.
#   all     For packages: machine code for every GPU that nvcc knows, so that no driver compiles.

if(NOT TERCEL_HARDWARE MATCHES "^(native|common|all)$")
  message(FATAL_ERROR "TERCEL_HARDWARE is '${TERCEL_HARDWARE}'; set it to native, common or all")
endif()

set(TERCEL_INSTRUCTION_SETS portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND TERCEL_INSTRUCTION_SETS avx2)
  file(STRINGS /proc/cpuinfo has_avx512 REGEX " avx512bw" LIMIT_COUNT 1)
  if(has_avx512 OR NOT TERCEL_HARDWARE STREQUAL native)
    list(APPEND TERCEL_INSTRUCTION_SETS avx512)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND TERCEL_INSTRUCTION_SETS neon)
endif()

# The compute capabilities in a program's output, such as 87, from the oldest that tercel runs on.
function(list_capabilities result)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output ERROR_QUIET)
  string(REPLACE "." "" output "${output}")
  string(REGEX MATCHALL "[0-9]+" found "${output}")
  list(FILTER found INCLUDE REGEX "^([89].|1..)$")
  set(${result} ${found} PARENT_SCOPE)
endfunction()

function(choose_gpus result)
  list_capabilities(present nvidia-smi --query-gpu=compute_cap --format=csv,noheader)
  list_capabilities(known ${CMAKE_CUDA_COMPILER} --list-gpu-code)
  set(wanted ${present})
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64 AND NOT (present AND TERCEL_HARDWARE STREQUAL native))
    list(APPEND wanted 87)  # Orin runs no other GPU's machine code, and may have no nvidia-smi.
  endif()
  if(TERCEL_HARDWARE STREQUAL all)
    list(APPEND wanted 100 120)  # B200 and RTX 50.
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
      list(APPEND wanted 101 110 121)  # Thor, before and since CUDA 13, and Spark.
    endif()
  endif()

  # Code for sm_80 also runs on sm_86 and sm_89. Hopper's PTX serves later GPUs.
  set(chosen)
  if(NOT TERCEL_HARDWARE STREQUAL native)
    set(chosen 80-real 90)
    list(REMOVE_ITEM wanted 80 86 89 90)
  endif()
  foreach(capability ${wanted})
    if(capability IN_LIST known)
      list(APPEND chosen ${capability}-real)
    elseif(TERCEL_HARDWARE STREQUAL native)
      list(APPEND chosen 90-virtual)
    endif()
  endforeach()

  # Code for Hopper and later needs `st.async`, which came with CUDA 12.1.
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE version)
  if(version MATCHES "release 12\\.0,")
    list(TRANSFORM chosen REPLACE "^90.*" 80-virtual)
  endif()
  list(REMOVE_DUPLICATES chosen)
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

if(TERCEL_CUDA)
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc)
  set(TERCEL_GPUS ${CMAKE_CUDA_ARCHITECTURES})
  if(CMAKE_CUDA_COMPILER AND NOT TERCEL_GPUS)
    choose_gpus(TERCEL_GPUS)
  endif()
  if(CMAKE_CUDA_COMPILER AND TERCEL_GPUS)
    set(CMAKE_CUDA_ARCHITECTURES ${TERCEL_GPUS})  # Not in the cache, where it would look chosen.
    set(CMAKE_CUDA_STANDARD 17)
    set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
    enable_language(CUDA)
  else()
    message(STATUS "There is no nvcc, or no GPU to build for: building for the CPU alone")
    set(TERCEL_CUDA OFF)
  endif()
endif()
