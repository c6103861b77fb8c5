tercel_layer(inspect USES dla vision)
target_compile_options(tercel_inspect PRIVATE ${TERCEL_LIGHTLY_OPTIMISED})

# The page is built in, as a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
file(READ page.html page)
file(CONFIGURE OUTPUT page_template.inc CONTENT "R\"page(@page@)page\"" @ONLY)
target_include_directories(tercel_inspect PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
