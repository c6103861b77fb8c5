tercel_layer(cuda USES runtime SOURCES without_cuda.cpp)
