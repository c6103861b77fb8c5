find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tercel_program ${sources})
set_target_properties(tercel_program PROPERTIES OUTPUT_NAME tercel)
target_include_directories(tercel_program PRIVATE .)
target_compile_options(tercel_program PRIVATE -O0)  # Half the compile time; the work is in src.
tercel_compile_in_groups(tercel_program APART command_line.cpp)
tercel_embed_text(tercel_program completion.bash)
tercel_report_amounts(tercel_program)
get_property(layers GLOBAL PROPERTY TERCEL_LAYERS)
target_link_libraries(tercel_program PRIVATE ${layers} CLI11::CLI11)
if(TARGET tercel_gstreamer)
  add_dependencies(tercel_program tercel_gstreamer)
endif()

# The program runs wherever there is glibc.
target_link_options(tercel_program PRIVATE -static-libstdc++ -static-libgcc)
