tercel_layer(passes USES ops)
tercel_compile_in_groups(tercel_passes)
