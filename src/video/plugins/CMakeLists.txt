set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# What tercel loads to reach GStreamer. It uses none of the layers' code.
add_library(tercel_gstreamer MODULE media_module.cpp)
target_include_directories(tercel_gstreamer PRIVATE ${PROJECT_BINARY_DIR}/layers/video
                                                    ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(tercel_gstreamer PRIVATE PkgConfig::GSTREAMER)
