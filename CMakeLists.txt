cmake_minimum_required(VERSION 3.22)
project(tercel VERSION 0.1.0 LANGUAGES CXX)

option(TERCEL_CUDA "Build the CUDA back end if nvcc is found" ON)
option(TERCEL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Toolchain)
include(Layers)

# In order of dependence: a layer may use only layers that come before it.
foreach(layer base graph ops formats passes runtime cpu cuda compiler engine
              hub vision quantize dla inspect video)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
    add_subdirectory(src/${layer})
  endif()
endforeach()

if(TERCEL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
