find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

tercel_layer(formats USES graph)
target_include_directories(tercel_formats SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
