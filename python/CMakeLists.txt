if(NOT nanobind_ROOT)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python package needs nanobind:\n"
                      "  ${Python_EXECUTABLE} -m pip install nanobind\n")
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(tercel_python NB_SUPPRESS_WARNINGS NB_DOMAIN tercel ${sources})
target_compile_options(nanobind-static PRIVATE -Wno-shadow)
target_link_libraries(tercel_python PRIVATE tercel_video)
tercel_compile_in_groups(tercel_python)
tercel_make_self_contained(tercel_python)

# With links to the sources beside the module, PYTHONPATH=build/python imports the package.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tercel)
set_target_properties(tercel_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tercel tercel/*)
foreach(entry ${entries})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tercel/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

if(TARGET tercel_gstreamer)
  add_dependencies(tercel_python tercel_gstreamer)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/libtercel_gstreamer.so ${package}/libtercel_gstreamer.so
    SYMBOLIC)
endif()
