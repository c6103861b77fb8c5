tercel_layer(dla USES passes)
target_compile_options(tercel_dla PRIVATE ${TERCEL_LIGHTLY_OPTIMISED})
