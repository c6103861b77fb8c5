tercel_layer(ops USES graph)

# The reference spends nearly all its time in this file's matrix product.
set_source_files_properties(reference.cpp PROPERTIES COMPILE_OPTIONS -O3)
