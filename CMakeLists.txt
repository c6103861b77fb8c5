cmake_minimum_required(VERSION 3.22)
project(tercel VERSION 0.1.0 LANGUAGES CXX)

option(TERCEL_CUDA "Build the CUDA back end if nvcc is found" ON)
option(TERCEL_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Toolchain)
include(Layers)

# In order of dependence: a layer may use only layers that come before it.
set(layers base graph ops formats passes runtime cpu cuda compiler)
if(EXISTS ${PROJECT_SOURCE_DIR}/src/cpu/CMakeLists.txt)
  list(APPEND layers engine hub vision)
endif()
foreach(layer ${layers})
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
    add_subdirectory(src/${layer})
  endif()
endforeach()
if(TARGET tercel_engine AND EXISTS ${PROJECT_SOURCE_DIR}/src/passes/batch.cpp)
  add_subdirectory(apps)
endif()
# A new folder or the last missing piece brings its targets in.
file(GLOB pieces CONFIGURE_DEPENDS src/*/CMakeLists.txt src/passes/batch.cpp)

if(TERCEL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
