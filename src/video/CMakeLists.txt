# The layer holds no GStreamer, so that the program starts without it. All of that is in plugins/.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/video/plugins/")

# Only the headers of these two are needed here: each is loaded for the first output that needs it.
find_path(MOSQUITTO_INCLUDE_DIR mosquitto.h)
if(MOSQUITTO_INCLUDE_DIR)
  list(FILTER sources EXCLUDE REGEX "/without_mqtt.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/mqtt.cpp$")
endif()
if(TERCEL_CURL AND CURL_INCLUDE_DIR)
  list(FILTER sources EXCLUDE REGEX "/without_webhook.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/webhook.cpp$")
endif()

tercel_layer(video USES analytics http quantize SOURCES ${sources})
tercel_build_in(tercel_video yaml)
target_link_libraries(tercel_video PRIVATE ${CMAKE_DL_LIBS})
tercel_embed_text(tercel_video page/live_page.html)

add_custom_target(tercel_element)  # tercelinfer, where it can be built.
if(TERCEL_GSTREAMER)
  find_package(PkgConfig QUIET)
  if(PkgConfig_FOUND)
    pkg_check_modules(GSTREAMER QUIET IMPORTED_TARGET gstreamer-app-1.0>=1.20 gstreamer-video-1.0)
  endif()
  if(GSTREAMER_FOUND)
    add_subdirectory(plugins)
  else()
    message(STATUS "GStreamer's headers were not found: building without video files and cameras")
  endif()
endif()
