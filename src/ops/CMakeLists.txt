file(GLOB primitives CONFIGURE_DEPENDS *.cpp)
file(GLOB definitions CONFIGURE_DEPENDS onnx/*.cpp)
tercel_layer(ops USES graph SOURCES ${primitives} $<TARGET_OBJECTS:tercel_onnx_operators>)
target_compile_options(tercel_ops PRIVATE -O2)  # In every build: tests wait for the reference.

# The reference spends nearly all its time in this file's matrix product.
set_source_files_properties(reference.cpp PROPERTIES COMPILE_OPTIONS -O3)

# These mostly run once for each node. More optimisation would only slow the build.
add_library(tercel_onnx_operators OBJECT ${definitions})
target_include_directories(tercel_onnx_operators PRIVATE ${PROJECT_BINARY_DIR}/layers/ops)
target_link_libraries(tercel_onnx_operators PRIVATE tercel_graph)
target_compile_options(tercel_onnx_operators PRIVATE ${TERCEL_LIGHTLY_OPTIMISED})
tercel_compile_in_groups(tercel_onnx_operators)
