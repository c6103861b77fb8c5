tercel_layer(passes USES ops)
