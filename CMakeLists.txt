cmake_minimum_required(VERSION 3.22)
project(tercel VERSION 0.1.0 LANGUAGES CXX)

option(TERCEL_CUDA "Build the CUDA back end if nvcc is found" ON)
option(TERCEL_CURL "Download models with libcurl if its headers are found" ON)
option(TERCEL_CORE_ONLY "Leave out pictures, downloads and the program, and their libraries" OFF)
option(TERCEL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Toolchain)
include(Layers)

# In order of dependence: a layer may use only layers that come before it.
foreach(layer base graph ops formats passes runtime cpu cuda compiler engine)
  add_subdirectory(src/${layer})
endforeach()
if(NOT TERCEL_CORE_ONLY)
  add_subdirectory(src/hub)
  add_subdirectory(src/vision)
endif()

# The library as its users link it, with the public headers alone.
get_property(layers GLOBAL PROPERTY TERCEL_LAYERS)
add_library(tercel INTERFACE)
add_library(tercel::tercel ALIAS tercel)
target_include_directories(tercel INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(tercel INTERFACE cxx_std_20)
list(GET layers -1 top_layer)
target_link_libraries(tercel INTERFACE $<LINK_ONLY:${top_layer}>)

if(PROJECT_IS_TOP_LEVEL AND NOT TERCEL_CORE_ONLY)
  add_subdirectory(apps)
  add_subdirectory(examples)
endif()
if(TERCEL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
