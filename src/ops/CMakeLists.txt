tercel_layer(ops USES graph)

# The reference spends nearly all its time in this file's matrix product.
set_source_files_properties(reference.cpp PROPERTIES COMPILE_OPTIONS -O3)

# These mostly run once for each node. More optimisation would only slow the build.
file(GLOB definitions CONFIGURE_DEPENDS onnx/*.cpp)
set_source_files_properties(${definitions} PROPERTIES COMPILE_OPTIONS -O1)
