tercel_layer(engine USES compiler cpu cuda formats passes)
target_compile_definitions(tercel_engine PUBLIC TERCEL_VERSION="${PROJECT_VERSION}")
