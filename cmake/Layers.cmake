# Precompiled, the standard headers take a third off the sanitizers' unoptimised builds with clang.
# g++ gains a tenth of that, and would need them anew for each level of optimisation.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND TERCEL_SANITIZE AND CMAKE_BUILD_TYPE STREQUAL None
   AND NOT TERCEL_SANITIZE MATCHES fuzzer)
  file(CONFIGURE OUTPUT headers.cpp CONTENT "")
  add_library(tercel_headers OBJECT ${PROJECT_BINARY_DIR}/headers.cpp)
  target_compile_options(tercel_headers PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
  target_precompile_headers(tercel_headers PRIVATE
    <algorithm> <array> <charconv> <chrono> <cmath> <deque> <filesystem> <fstream> <functional> <list>
    <map> <memory> <mutex> <numeric> <optional> <ranges> <set> <span> <string> <thread>
    <unordered_map> <variant> <vector>)
endif()

# tercel_layer(NAME [USES layer...] [SOURCES file...] [APART file...])
#
# Makes the static library tercel_NAME from the calling folder: from SOURCES if given, else from
# every .cpp below it. Headers are included as "NAME/file.h" through a folder that holds a link to
# this layer alone, so including a layer that is not among USES (or theirs) does not compile.
function(tercel_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 LAYER "" "" "USES;SOURCES;APART")
  if(NOT LAYER_SOURCES)
    file(GLOB_RECURSE LAYER_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  set(include_root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${name} SYMBOLIC)

  add_library(tercel_${name} STATIC ${LAYER_SOURCES})
  target_include_directories(tercel_${name} PUBLIC $<BUILD_INTERFACE:${include_root}>)
  list(TRANSFORM LAYER_USES PREPEND tercel_)
  target_link_libraries(tercel_${name} PUBLIC ${LAYER_USES})
  tercel_compile_in_groups(tercel_${name} APART ${LAYER_APART})
  set_property(GLOBAL APPEND PROPERTY TERCEL_LAYERS tercel_${name})
endfunction()

# tercel_build_in(LAYER library...)
#
# Links the libraries' archives, so that what is built here needs none of them where it runs. A
# project that uses the installed layers links them in the ordinary way, as it may do already.
function(tercel_build_in layer)
  foreach(library ${ARGN})
    find_library(${library}_ARCHIVE lib${library}.a REQUIRED)
    target_link_libraries(${layer} PRIVATE
      $<BUILD_INTERFACE:${${library}_ARCHIVE}> $<INSTALL_INTERFACE:-l${library}>)
  endforeach()
endfunction()

# tercel_embed_text(TARGET file...)
#
# In the target's code, `#include "NAME.inc"` is then a string literal with the file NAME in it.
function(tercel_embed_text target)
  foreach(file ${ARGN})
    cmake_path(GET file FILENAME name)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} contents)
    file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"file(@contents@)file\"" @ONLY)
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# tercel_compile_in_groups(TARGET [APART file...])
#
# Compiles each folder of a target's C++ files as one unit. Most of a small file's cost is in the
# standard headers and the templates that its neighbours instantiate too, and a new file disturbs no
# other folder. Names that are private to a file must then be unique within the target.
function(tercel_compile_in_groups target)
  cmake_parse_arguments(PARSE_ARGV 1 GROUPS "" "" APART)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE name)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    if(NOT name IN_LIST GROUPS_APART)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
  if(TARGET tercel_headers AND NOT target STREQUAL tercel_ops)  # That one is always optimised.
    target_precompile_headers(${target} REUSE_FROM tercel_headers)
    target_compile_options(${target} PRIVATE -fPIC)  # As the headers were; programs get -fPIE.
  endif()
endfunction()

# tercel_report_amounts(TARGET)
#
# For a program or a shared library: its std::bad_alloc then says how much memory was wanted.
function(tercel_report_amounts target)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/wrapped_new.cpp)
  target_link_options(${target} PRIVATE LINKER:--wrap=_Znwm)
endfunction()

# tercel_make_self_contained(TARGET)
#
# For a shared library that links the layers: it then needs no more than glibc and libgcc, and
# keeps what is built into it from clashing with a process's own libjpeg or CUDA runtime.
function(tercel_make_self_contained target)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/wrapped_stderr.cpp)
  target_link_options(${target} PRIVATE
    -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--wrap=stderr)
  tercel_report_amounts(${target})
endfunction()
