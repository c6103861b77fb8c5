# What `cmake --install` puts in place: the program, the headers, the libraries and a CMake package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tercel)
install(DIRECTORY include/tercel TYPE INCLUDE)

# The layers are no interface of their own, so they stay out of the linker's path.
install(TARGETS ${layers} EXPORT tercel ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/tercel)
install(TARGETS tercel EXPORT tercel INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(NOT TERCEL_CORE_ONLY)
  install(TARGETS tercel_c EXPORT tercel INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(TARGETS tercel_program)
endif()
if(TARGET tercel_gstreamer)
  set_target_properties(tercel_gstreamer PROPERTIES EXPORT_NAME gstreamer)
  install(TARGETS tercel_gstreamer EXPORT tercel DESTINATION lib/tercel)
  install(TARGETS gsttercel DESTINATION ${CMAKE_INSTALL_LIBDIR}/gstreamer-1.0)
endif()

install(EXPORT tercel NAMESPACE tercel:: FILE tercel-targets.cmake DESTINATION ${package_folder})
if(TERCEL_CUDA)
  find_package(CUDAToolkit REQUIRED)
endif()
configure_file(cmake/tercel-config.cmake.in tercel-config.cmake @ONLY)
write_basic_package_version_file(tercel-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tercel-config.cmake
              ${PROJECT_BINARY_DIR}/tercel-config-version.cmake DESTINATION ${package_folder})
