tercel_layer(compiler USES runtime)
