# What `cmake --install` puts in place: the program, the headers, the libraries and a CMake package.
# The component `runtime` is what works with any compiler, and goes into a release's archives.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

function(install_shared_files folder)
  install(FILES apps/completion.bash DESTINATION ${folder}/bash-completion/completions RENAME tercel
    COMPONENT runtime)
  install(FILES LICENSE ${TERCEL_NOTICES} DESTINATION ${folder}/doc/tercel COMPONENT runtime)
endfunction()

if(SKBUILD)  # A wheel.
  install(TARGETS tercel_python DESTINATION tercel)
  install(TARGETS tercel_program DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install_shared_files(${SKBUILD_DATA_DIR}/share)
  if(TARGET tercel_gstreamer)  # Where the module and the program each look for it.
    install(TARGETS tercel_gstreamer DESTINATION tercel)
    install(TARGETS tercel_gstreamer DESTINATION ${SKBUILD_DATA_DIR}/lib/tercel)
  endif()
  return()
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tercel)
install(DIRECTORY include/tercel TYPE INCLUDE)

# The layers are no interface of their own, so they stay out of the linker's path.
install(TARGETS ${layers} EXPORT tercel ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/tercel)
install(TARGETS tercel EXPORT tercel INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(NOT TERCEL_CORE_ONLY)
  install(TARGETS tercel_c EXPORT tercel COMPONENT runtime
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES include/tercel/c_api.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tercel
    COMPONENT runtime)
  install(TARGETS tercel_program COMPONENT runtime)
  install_shared_files(${CMAKE_INSTALL_DATADIR})
endif()
if(TARGET tercel_gstreamer)
  set_target_properties(tercel_gstreamer PROPERTIES EXPORT_NAME gstreamer)
  install(TARGETS tercel_gstreamer EXPORT tercel DESTINATION lib/tercel COMPONENT runtime)
  install(TARGETS gsttercel DESTINATION ${CMAKE_INSTALL_LIBDIR}/gstreamer-1.0 COMPONENT runtime)
endif()

install(EXPORT tercel NAMESPACE tercel:: FILE tercel-targets.cmake DESTINATION ${package_folder})
if(TERCEL_CUDA)
  find_package(CUDAToolkit REQUIRED)
endif()
configure_file(cmake/tercel-config.cmake.in tercel-config.cmake @ONLY)
write_basic_package_version_file(tercel-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tercel-config.cmake
              ${PROJECT_BINARY_DIR}/tercel-config-version.cmake DESTINATION ${package_folder})
