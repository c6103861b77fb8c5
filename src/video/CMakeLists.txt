# The layer holds no GStreamer, so that the program starts without it. All of that is in plugins/.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/video/plugins/")
tercel_layer(video USES quantize SOURCES ${sources})
tercel_build_in(tercel_video yaml)
target_link_libraries(tercel_video PRIVATE ${CMAKE_DL_LIBS})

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
