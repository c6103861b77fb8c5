tercel_layer(quantize USES vision)
