find_path(CURL_INCLUDE_DIR curl/curl.h)

# Only libcurl's header is needed here: the library is loaded when the first download starts.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(TERCEL_CURL AND CURL_INCLUDE_DIR)
  list(APPEND sources http/curl.cpp)
else()
  list(APPEND sources http/without_curl.cpp)
endif()
tercel_layer(hub USES engine SOURCES ${sources})
tercel_build_in(tercel_hub nettle)
target_link_libraries(tercel_hub PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(tercel_hub PRIVATE ${TERCEL_LIGHTLY_OPTIMISED})
