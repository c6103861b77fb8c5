tercel_layer(dla USES passes)
target_compile_options(tercel_dla PRIVATE -O1)
tercel_compile_in_groups(tercel_dla)
