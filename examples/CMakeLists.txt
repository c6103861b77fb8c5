# Part of tercel's build, and a project of its own too, for an installed tercel:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=PREFIX

cmake_minimum_required(VERSION 3.22)
project(tercel_examples LANGUAGES C CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(tercel REQUIRED)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE tercel::tercel)
endforeach()

add_executable(example_classify classify.c)
target_link_libraries(example_classify PRIVATE tercel::c)
