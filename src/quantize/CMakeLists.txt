tercel_layer(quantize USES vision)
tercel_compile_in_groups(tercel_quantize)
