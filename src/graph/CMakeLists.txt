tercel_layer(graph USES base)
