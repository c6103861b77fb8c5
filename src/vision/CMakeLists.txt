find_file(TERCEL_FONT DejaVuSans.ttf REQUIRED DOC "The font that is built in for labels"
  PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu-sans-fonts dejavu TTF)

tercel_layer(vision USES hub)
tercel_build_in(tercel_vision jpeg png z exif stb)
target_compile_definitions(tercel_vision PRIVATE TERCEL_FONT="${TERCEL_FONT}")
