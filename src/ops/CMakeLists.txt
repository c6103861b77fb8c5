tercel_layer(ops USES graph)
