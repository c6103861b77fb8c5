find_file(TERCEL_FONT DejaVuSans.ttf REQUIRED DOC "The font that is built in for labels"
  PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu-sans-fonts dejavu TTF)

tercel_layer(vision USES hub)
tercel_build_in(tercel_vision jpeg png z exif stb webpdemux webp yaml)
# Only the headers of libtiff and libheif are needed here: they are loaded for the first such file.
target_link_libraries(tercel_vision PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(tercel_vision PRIVATE TERCEL_FONT="${TERCEL_FONT}")
# Their loops run over every pixel, and are written for the compiler to unroll and vectorise.
set_source_files_properties(planes.cpp straighten.cpp
  PROPERTIES COMPILE_OPTIONS "${TERCEL_FULLY_OPTIMISED}" SKIP_PRECOMPILE_HEADERS ON)
