find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

tercel_layer(base APART json.cpp)
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS "${TERCEL_LIGHTLY_OPTIMISED}")
target_include_directories(tercel_base PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tercel_base PUBLIC Threads::Threads
  $<BUILD_INTERFACE:fmt::fmt-header-only> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
