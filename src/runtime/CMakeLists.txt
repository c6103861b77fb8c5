tercel_layer(runtime USES ops)
