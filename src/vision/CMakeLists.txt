# Archives, so that the program needs none of these libraries where it runs.
foreach(library jpeg png z exif stb)
  find_library(${library}_ARCHIVE lib${library}.a REQUIRED)
  list(APPEND archives ${${library}_ARCHIVE})
endforeach()
find_file(TERCEL_FONT DejaVuSans.ttf REQUIRED DOC "The font that is built in for labels"
  PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu-sans-fonts dejavu TTF)

tercel_layer(vision USES hub)
target_link_libraries(tercel_vision PRIVATE ${archives})
target_compile_definitions(tercel_vision PRIVATE TERCEL_FONT="${TERCEL_FONT}")
tercel_compile_in_groups(tercel_vision)
