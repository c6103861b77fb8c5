cmake_minimum_required(VERSION 3.22)
project(released LANGUAGES C CXX)
find_package(tercel REQUIRED)

add_executable(first_cpp first.cpp)
target_link_libraries(first_cpp PRIVATE tercel::tercel)

add_executable(first_c first.c)
set_target_properties(first_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(first_c PRIVATE -pedantic-errors -Werror=incompatible-pointer-types)
target_link_libraries(first_c PRIVATE tercel::c)
